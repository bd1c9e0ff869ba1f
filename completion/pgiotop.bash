# shellcheck shell=bash

_pgiotop_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "$cur")
}

_pgiotop_formats() {
    case $1 in
    export) echo csv jsonl perfetto openmetrics ;;
    report) echo text json csv html ;;
    diff) echo text json html ;;
    esac
}

_pgiotop() {
    local cur prev words cword split
    _init_completion -s || return

    local commands="top export report record diff check" command='' at
    for ((at = 1; at < COMP_CWORD; at++)); do
        if [[ ${COMP_WORDS[at]} == -- ]]; then
            _command_offset $((at + 1))
            return
        fi
    done
    for ((at = 1; at < cword; at++)); do
        [[ -z $command && " $commands " == *" ${words[at]} "* ]] && command=${words[at]}
    done

    case $prev in
    -p | --pid)
        local earlier=${cur%"${cur##*,}"}
        cur=${cur##*,}
        _pgiotop_offer -P "$earlier" -W "$(pgrep -x 'postgres|postmaster' 2>/dev/null)"
        ;;
    -D | --pgdata) _filedir -d ;;
    -r | --read | -o | --output | --save) _filedir ;;
    --format) _pgiotop_offer -W "$(_pgiotop_formats "$command")" ;;
    --by) _pgiotop_offer -W "backend statement relation depth stall latency" ;;
    -i | --interval | -n | --count | --duration) ;;
    *)
        if $split; then
            return
        elif [[ $cur == -* ]]; then
            _pgiotop_offer -W "--pid --pgdata --read --deep --names --literals --duration --interval
                --count --output --format --by --batch --save --fail-on-regression --verbose --help
                --usage --version"
        elif [[ $command == diff ]]; then
            _filedir
        elif [[ -z $command ]]; then
            _pgiotop_offer -W "$commands"
        fi
        ;;
    esac
}

complete -F _pgiotop pgiotop
