/* The bundled spec on a real cuda.h, with the compiler as the judge. */
#include "scratch.h"

#define VERIFY "\"$CC\" -std=c11 -w -I \"$CUDA_INCLUDE\" out/verify.c -o verify"

TEST(model_agrees_with_the_compiler)
{
    write_file("spec.json", "{\"extends\": \"cuda\", \"companions\": null}"); /* they need GL */
    run(0, "cushim generate spec.json -I \"$CUDA_INCLUDE\" --templates \"$CASES/templates\""
           " --target verify -o out");
    const char *source = read_file("out/verify.c");
    EXPECT_CONTAINS(source, "_Alignof(struct CUtensorMap_st)");
    EXPECT_CONTAINS(source, "(CU_STREAM_PER_THREAD)");
    EXPECT_CONTAINS(source, "\"cuMemAlloc_v2\"");
    EXPECT_CONTAINS(source, "\"cuLaunchKernel_ptsz\"");
    run(0, VERIFY " && ./verify");
    run(0, VERIFY " -DCUDA_API_PER_THREAD_DEFAULT_STREAM && ./verify");
}

TEST(output_is_the_same_from_anywhere)
{
    run(0, "cushim generate cuda -I \"$CUDA_INCLUDE\" -o first");
    write_file("second toolkit/include/cuda.h", "#error the wrong toolkit\n");
    write_file("second toolkit/include/stdint.h", "#error the wrong toolkit\n");
    run(0, "mkdir -p 'café dir/deep' && cp \"$CUDA_INCLUDE\"/cuda*.h 'café dir'");
    run(0, "other=\"$PWD/second toolkit\" && cd 'café dir/deep' && umask 077 &&"
           " CUDA_PATH=$other CUDA_HOME=$other CPATH=$other/include C_INCLUDE_PATH=$other/include"
           " LC_ALL=C.UTF-8 TZ=Asia/Tokyo USER=other HOME=/nonexistent"
           " cushim generate cuda -I .. -o ../../second");
    run(0, "test -s first/cushim_cuda.c && diff -r first second");
    run(1, "grep -rF -e \"$CUDA_INCLUDE\" -e 'unnamed' first");
}

TEST(output_is_the_same_when_the_parses_cannot_overlap)
{
    write_file("no_pipe.c", "#include <fcntl.h>\n"
                            "int pipe2(void) { return creat(\"refused\", 0600) * 0 - 1; }\n");
    run(0, "\"$CC\" -shared -fPIC no_pipe.c -o no_pipe.so");
    run(0, "cushim generate cuda -I \"$CUDA_INCLUDE\" -o first");
    run(0, "LD_PRELOAD=./no_pipe.so ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0"
           " cushim generate cuda -I \"$CUDA_INCLUDE\" -o second");
    run(0, "test -e refused && diff -r first second");
}

/* The probes overfill the pipe that a parser with a fatal error never reads. */
TEST(fatal_error_in_the_second_parse_does_not_hang)
{
    write_file("extra/broken.h", "#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM\n"
                                 "#include <absent.h>\n#endif\n");
    write_file("spec.json", "{\"extends\": \"cuda\", \"headers\": [\"cuda.h\", \"broken.h\"]}");
    run(0, "seq 2000 | sed 's/.*/#define CU_FILLER_& &/' >>extra/broken.h");
    EXPECT_CONTAINS(run(2, "cushim model spec.json -I \"$CUDA_INCLUDE\" -I extra"),
                    "broken.h:2:10: error: 'absent.h' file not found");
}

TEST(header_does_not_differ_from_itself)
{
    EXPECT_CONTAINS(run(0, "cushim diff cuda --old \"$CUDA_INCLUDE\" --new \"$CUDA_INCLUDE\""),
                    ": no changes\n");
}

TEST(manuals_template_gives_what_it_says)
{
    run(0, "mkdir -p templates/names && sed -n '/^{{#functions}}$/,/^{{.functions}}$/p'"
           " \"$PROJECT/docs/templates.md\" >templates/names/NAME.txt.mustache");
    run(0, "cushim generate cuda -o out --templates templates --target names -I \"$CUDA_INCLUDE\"");
    EXPECT_CONTAINS(read_file("out/cuda.txt"),
                    "\ncuMemAlloc is cushim_cuMemAlloc_v2(CUdeviceptr *, size_t)\n");
}
