# What Julia itself can check. run-tests also runs a formatter and a linter.

@test isempty(detect_ambiguities(Cushim; recursive = true))
@test isempty(detect_unbound_args(Cushim; recursive = true))
@test issubset(Docs.undocumented_names(Cushim), [:LibCUDA, :LibNVRTC])

undefined_in(ref::GlobalRef) = isdefinedglobal(ref.mod, ref.name) ? [] : [ref]
undefined_in(code::Expr) = undefined_in(code.args)
undefined_in(code::Vector) = mapreduce(undefined_in, vcat, code; init = [])
undefined_in(method::Method) = undefined_in(Base.uncompressed_ast(method).code)
undefined_in(_) = []

@testset "every global that a method names exists" begin
    ours = Method[]
    Base.visit(Core.methodtable) do method
        method.module in (Cushim, LibCushim) && push!(ours, method)
    end
    @test length(ours) > 100
    @test undefined_in(ours) == []

    sources = join(read.(readdir(pkgdir(Cushim, "src"); join = true), String))
    qualified = [Symbol.(m.captures) for m in eachmatch(r"\b(Lib\w+)\.(\w+)", sources)]
    @test [name for (library, name) in qualified if !isdefinedglobal(getglobal(Cushim, library), name)] == []
end

@testset "$name has a function for each shim, and each is in the library" for name in ("cuda", "nvrtc")
    found(pattern, file) = Set(m[1] for m in eachmatch(pattern, read(pkgdir(Cushim, "generated", file), String)))
    shims = found(r"cushim_library\.(\w+)\(", "cushim_$name.jl")
    slots = found(r"cglobal\(\(:(\w+),", "cushim_$name.jl")
    called = union(shims, replace.(slots, "_slot_" => "_"))
    declared = found(r"^CUSHIM_(?:SHIM|API) [^(]*?(cushim_\w+)\("m, "cushim_$name.h")
    # C has each `_v1` shim under its bare name too.
    @test setdiff(declared, called, replace.(called, "_v1" => "")) == Set()
    library = Libc.Libdl.dlopen(Cushim.libcushim)
    @test all(symbol -> !isnothing(Libc.Libdl.dlsym(library, symbol; throw_error = false)), union(shims, slots))
end
