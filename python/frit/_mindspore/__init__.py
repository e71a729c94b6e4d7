"""frit in the place of AKG, the compiler of MindSpore's fused kernels.

MindSpore starts a server, sends it each kernel as JSON, and then loads NAME.so from its kernel folder.
`hooks` makes it start frit's server, which answers with a small `library` that holds the JSON and jumps into
python/src/mindspore.cpp.
"""
