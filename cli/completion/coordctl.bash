# shellcheck shell=bash
# Completion for coordctl(1). "coordctl complete" knows the verbs, options and names.

_coordctl() {
    local words typed candidates candidate kept=${2-}
    # COMP_WORDS is split at "=" and ":" too. Without -r, read undoes backslashes as the shell will.
    # shellcheck disable=SC2162
    read -a words <<<"${COMP_LINE:0:COMP_POINT}."
    typed=${words[-1]%.}
    words[-1]=$typed
    mapfile -t candidates < <("${words[0]}" complete -- "${words[@]:1}" 2>/dev/null)

    COMPREPLY=()
    case ${candidates[0]-} in
        :file) compopt -o default ;;
        :command) mapfile -t COMPREPLY < <(compgen -c -- "$typed") ;;
        *)
            # Readline replaces only what follows the last "=" or ":".
            local dropped=
            [[ $typed == *[=:]* && $kept != *[=:]* ]] && dropped=${typed%"${typed##*[=:]}"}
            for candidate in "${candidates[@]}"; do
                printf -v candidate %q "${candidate#"$dropped"}"
                COMPREPLY+=("$candidate")
            done
            [[ ${#candidates[@]} -eq 1 && (${candidates[0]} == *= || ${candidates[0]} == /*) ]] && compopt -o nospace
            ;;
    esac
    return 0
}

complete -F _coordctl coordctl
