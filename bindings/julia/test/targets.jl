# Usage: julia targets.jl FOLDER AWKWARD_HEADER
# FOLDER has what `--target julia` wrote for other specs. This needs no package.

using Test

const folder, awkward_header = abspath.(ARGS)
const libcushim = joinpath(folder, "libshims.so") # of cuBLAS
const awkward_library = joinpath(folder, "libawkward.so")

include(joinpath(folder, "cushim.jl"))

# Loading runs the layout checks, and resolves the types of every call.
@testset "$name loads" for name in ["cudart", "cublas", "awkward", "demo", "odd"]
    @test include(joinpath(folder, "cushim_$name.jl")) isa Module
end

@testset "cuBLAS can be called" begin
    major = Ref{Cint}()
    @test LibCUBLAS.cublasGetProperty(LibCUBLAS.MAJOR_VERSION, major) === LibCUBLAS.CUBLAS_STATUS_SUCCESS
    @test major[] >= 12
end

@testset "enums" begin
    (; demoStatus, DEMO_OK, DEMO_BAD, DEMO_WORSE) = LibDEMO
    @test repr.([DEMO_OK, DEMO_WORSE, demoStatus(9)]) == ["DEMO_OK", "DEMO_BAD", "demoStatus(9)"]
    @test DEMO_BAD | demoStatus(4) == 5 && DEMO_BAD & 2 == 0 && convert(Cint, DEMO_BAD) === Cint(1)
    @test Dict(1 => :found)[DEMO_BAD] === :found
    @test LibAWKWARD.AWKWARD_GREATEST == typemax(UInt64) && LibAWKWARD.AWKWARD_LEAST == typemin(Int32)
    @test sizeof(LibAWKWARD.AWKWARD_TINY) == 1 && LibAWKWARD.AWKWARD_FREE === Cint(7)
end

@testset "constants" begin
    @test LibDEMO.DEMO_TEXT == "a \"\$\"\n" && LibDEMO.DEMO_WHOLE === 2.0f0
    @test LibAWKWARD.AWKWARD_ALL_ONES === Ptr{Cvoid}(-1) && LibAWKWARD.AWKWARD_HANDLE === LibAWKWARD.awkwardHandle(2)
    @test LibAWKWARD.AWKWARD_LONGEST === typemax(UInt64) && LibAWKWARD.AWKWARD_SHORTEST === typemin(Int64)
    @test LibAWKWARD.AWKWARD_FLOAT === 0.1f0 && LibAWKWARD.AWKWARD_DOUBLE === -1 / 3
end

@testset "a layout that differs is an error" begin
    @test_throws "does not lay out" LibCushim.check_layout(LibCushim.cushim_scope, 32, 0, 4)
    @test_throws "does not lay out" LibCushim.check_layout(LibCushim.cushim_scope, 40, 0, 8)
end

const records_in_c = """
const struct awkwardBits bits = {.a = 5, .b = -3, .c = 1, .d = 0x1234567890abcdef, .e = 1};
const struct awkwardPacked packed = {.first = 1, .second = -2, .a = 17, .b = 0x2aaaaaaa, .plain = {3, 4}};
const awkwardMixed mixed = {.kind = 1, .low = 2, .high = 3, .to = {4, 5}, .choice = AWKWARD_INNER};
const union awkwardValue value = {.real = 1.5f};
"""
run(pipeline(`cc -w -shared -fPIC -include $awkward_header -o $awkward_library -x c -`; stdin = IOBuffer(records_in_c)))

@testset "$T is read and written as in C" for (name, T, fields) in [
        (:bits, LibAWKWARD.awkwardBits, (a = 5, b = -3, c = 1, d = 0x1234567890abcdef, e = true)),
        (:packed, LibAWKWARD.awkwardPacked, (first = 1, second = -2, a = 17, b = 0x2aaaaaaa, plain = (c = 3, i = 4))),
        (:mixed, LibAWKWARD.awkwardMixed, (kind = 1, low = 2, high = 3, to = (x = 4, y = 5), choice = 3)),
        (:value, LibAWKWARD.awkwardValue, (; real = 1.5)),
    ]
    in_c = unsafe_load(Ptr{T}(Libc.Libdl.dlsym(Libc.Libdl.dlopen(awkward_library), name)))
    has(record, fields::NamedTuple) = all(key -> has(getproperty(record, key), fields[key]), keys(fields))
    has(value, wanted) = value == wanted
    @test has(in_c, fields) && has(T(; fields...), fields)
    @test issubset(keys(fields), propertynames(in_c))
end

@testset "a record refuses what it cannot hold" begin
    @test_throws "8 does not fit in 3 bits" LibAWKWARD.awkwardBits(a = 8)
    @test_throws FieldError LibAWKWARD.awkwardBits(z = 1)
end
