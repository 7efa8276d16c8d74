# The C files are compiled while the package precompiles. The library goes in the depot, because a
# package's own folder may be read-only, and is named after all that it was made from.

"The words of an environment variable such as `CFLAGS`."
words(variable, default) = Base.shell_split(get(ENV, variable, default))

scratch_path(depot, name) = joinpath(depot, "scratchspaces", string(Base.PkgId(Cushim).uuid), name, name)

function library_path(name)
    paths = scratch_path.(DEPOT_PATH, name)
    return paths[something(findfirst(isfile, paths), 1)]
end

# It returns only a name, since a depot may move after precompiling. `__init__` loads the library by
# its path, and from then on the dynamic loader knows the name.
function build_library(folder)
    Sys.islinux() || error("Cushim runs only on Linux")
    files = filter(endswith(r"\.[ch]"), readdir(folder; join = true))
    cc = `$(words("CC", "cc")) -std=gnu11 -fPIC -pthread $(words("CFLAGS", "-O2"))`
    key = foldr(hash, [Sys.MACHINE; cc.exec; read.(files, String)]; init = UInt(0))
    name = "libcushim_julia_$(string(key; base = 16)).so"
    library = library_path(name)
    isfile(library) || compile_library(cc, filter(endswith(".c"), files), library)
    foreach(include_dependency, [files; library])
    return name
end

function compile_library(cc, sources, library)
    if isnothing(Sys.which(first(cc)))
        error("Cushim needs a C compiler, and cannot find `$(first(cc))`. Install one, or name it in CC.")
    end
    mktempdir(mkpath(dirname(library))) do work
        objects = [joinpath(work, basename(source) * ".o") for source in sources]
        @sync for (source, object) in zip(sources, objects)
            @async run(`$cc -c $source -o $object`)
        end
        # -Bsymbolic keeps these shims with this runtime, whatever other copy the process has.
        linked = joinpath(work, basename(library))
        run(`$cc -shared -Wl,-z,nodelete,-Bsymbolic,-soname,$(basename(library)) $objects -ldl -o $linked`)
        Base.rename(linked, library)
    end
    return
end
