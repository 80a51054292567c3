# Completion of cupel in Fish. In ~/.config/fish/config.fish:  cupel completion fish | source
function __cupel_complete
    set -l words (commandline --tokenize --current-process --cut-at-cursor)
    set -l typed (commandline --current-token --cut-at-cursor | string trim --left --chars "\"'")
    $words[1] __complete $words[2..-1] "$typed" 2>/dev/null | string match --regex '.+'
    or __fish_complete_path "$typed"
end
complete --command cupel --no-files --arguments '(__cupel_complete)'
