"""Finding an SDK's libraries by name, and the ones that they load."""

load(":version.bzl", "sort_key")

# By `readelf`'s class and machine. 32-bit Arm has several constraints, which the header does not tell apart.
_CPUS = {
    ("ELF32", "Intel 80386"): "x86_32",
    ("ELF32", "RISC-V"): "riscv32",
    ("ELF64", "AArch64"): "aarch64",
    ("ELF64", "Advanced Micro Devices X86-64"): "x86_64",
    ("ELF64", "RISC-V"): "riscv64",
}

_OTHER_CPU = "other"

# A second copy of these in a program's search path would replace the system's.
_SYSTEM = ["ld-linux", "libc.so", "libdl.so", "libgcc_s.so", "libm.so", "libpthread.so", "librt.so", "libstdc++.so"]

def is_system_folder(folder):
    """Whether compilers and the loader search `folder` by themselves."""
    path = str(folder).removeprefix("/usr")
    return path in ["/include", "/local/include", "/lib", "/lib64"] or (path.startswith("/lib/") and path.count("/") == 2 and "-linux-" in path)

def _inspect(ctx, file):
    """`None` for what is no ELF file, such as a linker script."""
    readelf = ctx.which("readelf") or ctx.which("llvm-readelf")
    if not readelf:
        fail("`readelf` is needed to look at `%s`: install binutils" % file)
    ctx.watch(file)
    facts, needed = {}, []
    for line in ctx.execute([readelf, "-h", "-d", "-W", file], environment = {"LC_ALL": "C"}).stdout.splitlines():
        key, _, value = line.partition(":")
        if "(NEEDED)" in key:
            needed.append(value.strip()[1:-1])
        elif "(SONAME)" in key:
            facts["soname"] = value.strip()[1:-1].rpartition("/")[2]
        else:
            facts.setdefault(key.strip(), value.strip())
    if "Machine" not in facts:
        return None
    cpu = _CPUS.get((facts["Class"], facts["Machine"]), _OTHER_CPU)
    return struct(file = file, name = facts.get("soname", file.basename), needed = needed, cpu = cpu)

def _find(ctx, folder, name, listing):
    versioned = [file for file in listing if file.startswith("lib%s.so." % name) and file[-1].isdigit()]
    shared = None
    for file in ["lib%s.so" % name] + sorted(versioned, key = lambda file: sort_key(file.rpartition(".so.")[2]), reverse = True):
        if not shared and folder.get_child(file).exists:
            shared = _inspect(ctx, folder.get_child(file))
    archive = folder.get_child("lib%s.a" % name)
    if not archive.exists:
        return struct(shared = shared, archive = None, cpu = shared.cpu) if shared else None
    facts = shared or _inspect(ctx, archive)
    return struct(shared = shared, archive = archive, cpu = facts.cpu if facts else None)

def find_libraries(ctx, folders, pattern):
    """The libraries in `folders` that `pattern` names: a name as for `-l`, or the start of some and `*`."""
    found = {}
    for folder in folders:
        listing = [file.basename for file in folder.readdir()]
        names = [pattern]
        if pattern.endswith("*"):
            files = [file[len("lib"):] for file in listing if file.startswith("lib" + pattern[:-1])]
            names = [file.removesuffix(".a") if file.endswith(".a") else file.partition(".so")[0] for file in files]
        for name in names:
            if not found.get(name):
                found[name] = _find(ctx, folder, name, listing)
    return [library for library in found.values() if library]

def platforms_of(libraries):
    """The constraints that a platform `needs` to link `libraries`, and those that rule it out (`excluded`)."""
    cpus = {library.cpu: None for library in libraries if library.cpu}.keys()
    needs, excluded = [], ["os:ios", "os:osx", "os:windows"] if cpus else []
    if cpus == [_OTHER_CPU]:
        excluded += ["cpu:" + cpu for cpu in list(_CPUS.values()) + ["wasm32"]]
    elif len(cpus) == 1:
        needs.append("cpu:" + cpus[0])
    shared_only = [library.shared for library in libraries if not library.archive]
    if shared_only:
        excluded.append("os:none")
    if [shared for shared in shared_only if "libc.so.6" in shared.needed]:
        excluded.append("os:android")
    labels = lambda names: [str(Label("@platforms//" + name)) for name in names]
    return struct(needs = labels(needs), excluded = labels(excluded))

def with_loaded(ctx, libraries, folders, seen):
    """`libraries`, and after them those in `folders` that they load. `seen` keeps what was looked at.

    A program's search path does not serve its libraries' own needs, so it has to name them all itself.
    """
    all = list(libraries)
    names = {library.shared.name: None for library in all if library.shared}
    for index in range(10000):
        if index == len(all):
            break
        for name in all[index].shared.needed if all[index].shared else []:
            if name in names or "/" in name or [start for start in _SYSTEM if name.startswith(start)]:
                continue
            names[name] = None
            if name not in seen:
                files = [folder.get_child(name) for folder in folders if folder.get_child(name).exists]
                seen[name] = _inspect(ctx, files[0]) if files else None
            if seen[name]:
                archive = seen[name].file.dirname.get_child(name.partition(".so")[0] + ".a")
                all.append(struct(shared = seen[name], archive = archive if archive.exists else None, cpu = seen[name].cpu))
    return all
