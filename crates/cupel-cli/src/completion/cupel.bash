# Completion of cupel in Bash. In ~/.bashrc:  source <(cupel completion bash)
_cupel() {
  # Bash cuts words at `:` and `=`, so the line is split again, and only the last piece is replaced.
  local line=${COMP_LINE:0:COMP_POINT} words word
  read -ra words <<<"$line"
  [[ $line == *[[:space:]] ]] && words+=("")
  local typed=${words[-1]}
  local kept=${typed%"$2"}
  COMPREPLY=()
  while IFS= read -r word; do
    [[ $word == *[/:=] ]] && compopt -o nospace 2>/dev/null
    printf -v word %q "${word#"$kept"}"
    COMPREPLY+=("${word#\'\'}")
  done < <("${1/#\~/$HOME}" __complete "${words[@]:1}" 2>/dev/null)
}
complete -o default -F _cupel cupel
