# Finds a script's data files, in a runfiles folder or through a manifest.
#
#   source "${RUNFILES_DIR:-$0.runfiles}/bazel_tools/tools/bash/runfiles/runfiles.bash"
#   cat "$(rlocation my_module/data/table.txt)"
#
# Only shell built-ins are used, so a look-up starts no process and needs no PATH.

if [[ ! -d "${RUNFILES_DIR:-}" && ! -f "${RUNFILES_MANIFEST_FILE:-}" ]]; then
  if [[ -d "$0.runfiles" ]]; then
    export RUNFILES_DIR="$0.runfiles"
    [[ "$RUNFILES_DIR" == /* ]] || RUNFILES_DIR="$PWD/$RUNFILES_DIR"
  elif [[ -f "$0.runfiles_manifest" ]]; then
    export RUNFILES_MANIFEST_FILE="$0.runfiles_manifest"
    [[ "$RUNFILES_MANIFEST_FILE" == /* ]] || RUNFILES_MANIFEST_FILE="$PWD/$RUNFILES_MANIFEST_FILE"
  fi
fi

# Splits a manifest line into the caller's `name` and `target`.
__runfiles_split() {
  if [[ "$1" == " "* ]]; then
    # A leading space marks a line whose paths are escaped.
    local text="${1:1}" backslash='\'
    name="${text%% *}" target="${text#* }"
    name="${name//'\s'/ }" name="${name//'\n'/$'\n'}" name="${name//'\b'/"$backslash"}"
    target="${target//'\n'/$'\n'}" target="${target//'\b'/"$backslash"}"
  else
    name="${1%% *}" target="${1#* }"
  fi
}

# Sets the caller's `found` to the file at a canonical runfiles path, or to nothing.
__runfiles_find() {
  found=
  if [[ -n "${RUNFILES_DIR:-}" && -e "$RUNFILES_DIR/$1" ]]; then
    found="$RUNFILES_DIR/$1"
  elif [[ -f "${RUNFILES_MANIFEST_FILE:-}" ]]; then
    local line name target
    while IFS= read -r line || [[ -n "$line" ]]; do
      __runfiles_split "$line"
      # A manifest lists a directory, but not the files in it.
      if [[ -n "$target" && "$1/" == "$name/"* && -e "$target${1#"$name"}" ]]; then
        found="$target${1#"$name"}"
        break
      fi
    done <"$RUNFILES_MANIFEST_FILE"
  fi
}

# Sets the caller's `repository` to the canonical name of the one that holds a script.
__runfiles_repository_of() {
  local script="$1" line name target
  [[ "$script" == /* ]] || script="$PWD/$script"
  repository=
  if [[ -n "${RUNFILES_DIR:-}" && "$script" == "$RUNFILES_DIR"/* ]]; then
    script="${script#"$RUNFILES_DIR"/}"
    repository="${script#_main/../}"
  elif [[ "$script" == *.runfiles/* ]]; then
    script="${script##*.runfiles/}"
    repository="${script#_main/../}"
  elif [[ "$script" =~ /bazel-(out/[^/]+/)?bin/external/([^/]+)/ ]]; then
    repository="${BASH_REMATCH[2]}"
  elif [[ -f "${RUNFILES_MANIFEST_FILE:-}" ]]; then
    while IFS= read -r line; do
      __runfiles_split "$line"
      if [[ "$script" -ef "$target" ]]; then
        repository="$name"
        break
      fi
    done <"$RUNFILES_MANIFEST_FILE"
  fi
  repository="${repository%%/*}"
  [[ "$repository" != _main ]] || repository=
}

# rlocation PATH [REPOSITORY]: prints where `repository/package/file` is, or an empty line.
# PATH names its repository as REPOSITORY sees it: by default, the calling script's.
rlocation() {
  local path="$1" found repository source apparent canonical
  if [[ "$path" == /* ]]; then
    printf '%s\n' "$path"
    return
  fi
  if [[ "/$path/" == */../* || "/$path/" == */./* || "$path" == *//* ]]; then
    echo "rlocation: the path \`$path\` is not normalized" >&2
    return 1
  fi
  if [[ ! -d "${RUNFILES_DIR:-}" && ! -f "${RUNFILES_MANIFEST_FILE:-}" ]]; then
    echo "rlocation: neither RUNFILES_DIR nor RUNFILES_MANIFEST_FILE names the runfiles" >&2
    return 1
  fi
  __runfiles_find _repo_mapping
  if [[ -n "$found" && "$path" == */* ]]; then
    if (($# > 1)); then
      repository="$2"
    else
      __runfiles_repository_of "${BASH_SOURCE[1]:-$0}"
    fi
    while IFS=, read -r source apparent canonical || [[ -n "$canonical" ]]; do
      [[ "$apparent" == "${path%%/*}" ]] || continue
      # A source that ends in `*` stands for all repositories of an extension.
      if [[ "$source" == "$repository" || ("$source" == *'*' && "$repository" == "${source%?}"*) ]]; then
        path="$canonical/${path#*/}"
        break
      fi
    done <"$found"
  fi
  __runfiles_find "$path"
  printf '%s\n' "$found"
}

# runfiles_current_repository [N]: prints the canonical repository name of the Nth caller.
runfiles_current_repository() {
  local repository
  __runfiles_repository_of "${BASH_SOURCE[${1:-1}]:-$0}"
  printf '%s\n' "$repository"
}

# Exports the variables with which a child process finds the same runfiles.
runfiles_export_envvars() {
  if [[ ! -d "${RUNFILES_DIR:-}" ]]; then
    [[ -f "${RUNFILES_MANIFEST_FILE:-}" ]] || return 1
    RUNFILES_DIR="${RUNFILES_MANIFEST_FILE%/MANIFEST}"
    RUNFILES_DIR="${RUNFILES_DIR%_manifest}"
    [[ -d "$RUNFILES_DIR" ]] || RUNFILES_DIR=
  elif [[ ! -f "${RUNFILES_MANIFEST_FILE:-}" ]]; then
    RUNFILES_MANIFEST_FILE="$RUNFILES_DIR/MANIFEST"
    [[ -f "$RUNFILES_MANIFEST_FILE" ]] || RUNFILES_MANIFEST_FILE="${RUNFILES_DIR}_manifest"
    [[ -f "$RUNFILES_MANIFEST_FILE" ]] || RUNFILES_MANIFEST_FILE=
  fi
  export RUNFILES_DIR RUNFILES_MANIFEST_FILE JAVA_RUNFILES="$RUNFILES_DIR"
}

export -f __runfiles_split __runfiles_find __runfiles_repository_of
export -f rlocation runfiles_current_repository runfiles_export_envvars
