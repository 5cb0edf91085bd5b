# The CUDA back end, built where its toolkit is found.
