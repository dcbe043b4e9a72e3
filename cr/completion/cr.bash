# Completion of the cr commands for bash. The options come from each command's --help.
_cr() {
    local word=$2 previous=$3 choices
    case $previous in
        -f | --format) choices="text markdown html jsonl handoff files" ;;
        --client) choices="claude openclaw pi codex" ;;
        *) [[ $word == -* ]] && choices=$("$1" --help | grep -oE '^  (-., )?--[a-z-]+' | sed 's/.* //') ;;
    esac
    COMPREPLY=($(compgen -W "$choices" -- "$word"))
}
complete -o default -F _cr cr-scan cr-check cr-fix cr-split cr-export cr-backup
