add_library(legal MODULE array.c conv.c legal.c matmul.c norm.c pad.c sample.c sampled.c softmax.c
            sum.c)
target_link_libraries(legal PRIVATE m)
