# shellcheck shell=bash
# Completion for cktune. Commands, options and their choices all come from its --help.

_cktune_commands() {
    "$1" --help | sed -nE 's/^  ([a-z]+( [a-z]+)?)  .*/\1/p'
}

_cktune() {
    local program=${1/#\~/$HOME} word=$2 previous=$3 command=() each offers=
    for each in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        _cktune_commands "$program" | grep -qwF -- "${command[*]}${command:+ }$each" || break
        command+=("$each")
    done
    local help
    help=$("$program" "${command[@]:-tune}" --help 2>/dev/null)
    if [[ $word == -* ]]; then
        offers="--help $(sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p' <<<"$help")"
    elif [[ $previous == --[a-z]* ]]; then
        offers=$(awk -v option="$previous" '$1 == option && $2 ~ /^[a-z|]+$/ { print $2 }' <<<"$help")
        [[ $offers == *'|'* ]] && offers=${offers//|/ } || offers=
    elif ((COMP_CWORD == ${#command[@]} + 1)); then
        offers=$(_cktune_commands "$program" | sed -n "s/^${command[*]}${command:+ }\([a-z]*\).*/\1/p")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$offers" -- "$word" | sort -u)
}

complete -o default -F _cktune cktune
