#compdef cupel
# Completion of cupel in Zsh. In ~/.zshrc, after compinit:  source <(cupel completion zsh)
_cupel() {
  local -a found
  found=(${(f)"$(${~words[1]} __complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)"})
  if (($#found == 0)); then
    compset -P '--*='
    _files
    return
  fi
  compadd -S '' -- ${(M)found:#*[/:=]}
  compadd -- ${found:#*[/:=]}
}
if [[ $funcstack[1] == _cupel ]]; then _cupel "$@"; else compdef _cupel cupel; fi
