/* tilediff-worker, a program that only loads and calls kernels (targets/serve.h). tilediff starts
 * it when TILEDIFF_WORKER names it. */
#include <stdio.h>
#include <string.h>

#include "fuzz/targets/target.h"

int main(int argc, char **argv) {
    if (argc < 2 || strcmp(argv[1], TD_WORKER_COMMAND) != 0) {
        fputs("tilediff-worker: name this program in TILEDIFF_WORKER, and run tilediff\n", stderr);
        return 2;
    }
    return td_worker_main(argc, argv);
}
