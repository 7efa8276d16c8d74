# Bash completion for cushim. Commands, options and bundled specs come from the program's own help.
# shellcheck shell=bash

_cushim_help() {
    "${COMP_WORDS[0]/#\~/$HOME}" "$@" --help 2>/dev/null
}

_cushim_offer() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]}")
}

_cushim() {
    local command=${COMP_WORDS[1]} current=${COMP_WORDS[COMP_CWORD]}
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        _cushim_offer -W "--help --version
            $(_cushim_help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')"
        return
    fi
    case ${COMP_WORDS[COMP_CWORD - 1]} in
    --check) _cushim_offer -W "0 1 sync" ;;
    -o | --output | -I | --templates | --old | --new) _cushim_offer -d ;;
    --depfile | --trace) _cushim_offer -f ;;
    --target) _cushim_offer -W "c types sim run python rust go julia" ;;
    -D | --fail | --error-exitcode | --library | --dll | --name) ;;
    *)
        if [[ $current == -* ]]; then
            _cushim_offer -W "--help
                $(_cushim_help "$command" | sed -n 's/^  \(-[-A-Za-z]*\) .*/\1/p')"
        elif [[ $command == run ]]; then
            _cushim_offer -c
            _cushim_offer -f
        else
            _cushim_offer -W "$(_cushim_help "$command" | sed -n 's/^SPEC is .*: //p' | tr -d ,.)"
            _cushim_offer -f
        fi
        ;;
    esac
}

complete -o filenames -F _cushim cushim
