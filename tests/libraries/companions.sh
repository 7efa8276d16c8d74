#!/usr/bin/env bash
# Usage: companions.sh cuda|cudart INCLUDE_DIR...
# The shims of a spec's graphics and profiler headers need none of those headers to be built, get
# along with each of them in either order, and can do without them when they are generated.
# CUSHIM is the generator.
set -euo pipefail

spec=$1
shift
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mapfile -t folders < <(realpath "$@")
cd "$work"

if [[ $spec == cuda ]]; then
    api=cu companions=(cudaGL.h cudaEGL.h cudaProfiler.h) guards=(CUDAGL_H CUDAEGL_H)
    all=CU_GL_DEVICE_LIST_ALL frame=CUeglFrame resource=CUgraphicsResource
else
    api=cuda companions=(cuda_gl_interop.h cuda_egl_interop.h cuda_profiler_api.h)
    guards=(__CUDA_GL_INTEROP_H__ __CUDA_EGL_INTEROP_H__)
    all=cudaGLDeviceListAll frame=cudaEglFrame resource=cudaGraphicsResource_t
fi

# `full` is the toolkit, `bare` the same without the companions, and `poison` a machine without GL.
mkdir -p full bare poison/GL poison/EGL
for folder in "${folders[@]}"; do
    for file in "$folder"/*; do
        [[ -e full/${file##*/} ]] || ln -s "$file" full
    done
done
cp -P full/* bare
(cd bare && rm -f "${companions[@]}")
for header in GL/gl.h EGL/egl.h EGL/eglext.h; do
    echo "#error $header is not installed" >poison/$header
done

flags=(-Wall -Wextra -Wno-misleading-indentation -Werror -fsyntax-only -I "$root/runtime/include")
# compiles FOLDER [OPTION]... < SOURCE, as C and as C++
compiles() {
    cat >program.c
    gcc -std=c11 "${flags[@]}" -isystem "$1" -I shims "${@:2}" program.c
    gcc -x c++ "${flags[@]}" -isystem "$1" -I shims "${@:2}" program.c
}

echo "--- the output is the same without GL"
"$CUSHIM" generate "$spec" --strict -I full -o shims
"$CUSHIM" generate "$spec" --strict -I full -I poison -o without-gl
diff -r shims without-gl

echo "--- it builds with neither GL nor the companions"
for file in shims/*.c; do
    gcc -std=c11 -Wpedantic "${flags[@]}" -I bare -I poison "$file"
done
use="int use(void) { $resource r; cushim_ref ref; return cushim_${api}GraphicsGLRegisterBuffer_owned(&r, 1, 0, &ref); }"
use_types="int use_types($frame f) { return cushim_${api}GLGetDevices(0, 0, 0, $all) + cushim_${api}EGLStreamProducerPresentFrame(0, f, 0); }"
compiles bare -I poison <<END
#include "cushim_$spec.h"
typedef char GLuint, EGLint, $frame, MAX_PLANES, $all; /* these names are still free */
#if defined(${guards[0]}) || defined(${guards[1]})
#error a guard is taken
#endif
$use
END
compiles bare -I poison -DCUSHIM_COMPANION_TYPES <<<"#include \"cushim_$spec.h\"
$use $use_types"

echo "--- so does the standalone form"
"$CUSHIM" generate "$spec" --standalone -I full -I poison -o alone
echo "#include \"cushim_$spec.h\"
$use $use_types" >program.c
gcc -std=c11 -Wall -Werror -fsyntax-only -I alone -I poison program.c "alone/cushim_$spec.c"

echo "--- a toolkit without the companions generates"
"$CUSHIM" generate "$spec" --strict -I bare -o fewer
if grep -E 'GLRegister|ProfilerStart' "fewer/cushim_$spec.h"; then
    exit 1
fi

if ! echo '#include <GL/gl.h>
#include <EGL/egl.h>' | gcc -E - >/dev/null 2>&1; then
    echo "skipped the rest: GL/gl.h and EGL/egl.h are not installed"
    exit 77
fi

echo "--- the real headers may come before or after it"
real=$(printf '#include <%s>\n' GL/gl.h EGL/egl.h "${companions[@]:0:2}")
[[ ! -e full/${companions[2]} ]] || real+=$'\n'"#include <${companions[2]}>"
own="#include \"cushim_$spec.h\""
raw="int raw(void) { return ${api}GLGetDevices(0, 0, 0, $all) + glGetError() + eglGetError(); }"
printf '%s\n' "$own" "$real" "$use $use_types $raw" | compiles full
printf '%s\n' "$real" "$own" "$use $use_types $raw" | compiles full
printf '%s\n' "$real" "$own" "$use $use_types $raw" | compiles full -DCUSHIM_COMPANION_TYPES

echo "--- a spec that lists one, with a kind of its own, keeps both"
cat >mine.json <<END
{
  "extends": "$spec",
  "headers": ["$([[ $spec == cuda ]] && echo cuda.h || echo cuda_runtime_api.h)", "${companions[0]}"],
  "objects": {
    "ignore": { "${api}Graphics*": null }, "expect": [],
    "kinds": {
      "vertex buffer": {
        "type": ["$resource", "struct cudaGraphicsResource *"], "context": "dies",
        "create": "${api}GraphicsGLRegisterBuffer", "destroy": "${api}GraphicsUnregisterResource"
      }
    }
  }
}
END
"$CUSHIM" generate mine.json -I full -o shims
gcc -std=c11 "${flags[@]}" -I full "shims/cushim_$spec.c"
printf '%s\n' "$own" "$use int raw(void) { return glGetError() + $all; }" | compiles full
jq .functions "shims/cushim_$spec.json" >functions.json
grep -q '"vertex buffer"' functions.json
if grep -E '"e?gl resource"' functions.json; then
    exit 1
fi
