"""The program that tilediff starts as a worker: python __main__.py MODULE VARIANT

It is started by its path, so the package need not be installed in the interpreter. The module's
own `import tilediff` then gives this copy, which matches the harness, whatever else is installed.
"""
import os
import sys

if __name__ == "__main__" and __package__:  # a user's `python -m tilediff`
    from .installation import run_program
    run_program()
elif __name__ == "__main__":
    if os.environ.get("LD_PRELOAD") == "libc_malloc_debug.so.0":  # see fuzz/targets/allocator.h
        del os.environ["LD_PRELOAD"]
        os.environ.pop("MALLOC_CHECK_", None)
    package = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != package]
    # A site customisation may have imported another copy.
    for name in [name for name in sys.modules if name.partition(".")[0] == "tilediff"]:
        del sys.modules[name]

    from importlib.util import module_from_spec, spec_from_file_location
    spec = spec_from_file_location("tilediff", os.path.join(package, "__init__.py"))
    assert spec and spec.loader
    sys.modules["tilediff"] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules["tilediff"])

    from tilediff.host import main
    sys.exit(main(sys.argv[1], sys.argv[2]))
