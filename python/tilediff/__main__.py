"""The program that tilediff starts as a worker: python __main__.py MODULE VARIANT

It is started by its path, so the package need not be installed in the interpreter.
"""
import os
import sys

if __name__ == "__main__":
    package = os.path.dirname(os.path.realpath(__file__))
    users_path = [entry for entry in sys.path if entry != package]
    sys.path[:] = [os.path.dirname(package), *users_path]
    from tilediff.host import main

    # Hide the package again, so that it shadows nothing that the module under test imports.
    sys.path[:] = users_path
    for name in [name for name in sys.modules if name.partition(".")[0] == "tilediff"]:
        del sys.modules[name]
    sys.exit(main(sys.argv[1], sys.argv[2]))
