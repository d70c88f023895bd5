#compdef coordctl
# Completion for coordctl(1). "coordctl complete" knows the verbs, options and names.

local -a candidates
local dashes=${words[(i)--]}

if ((dashes < CURRENT)); then
    shift dashes words
    ((CURRENT -= dashes))
    _normal
    return
fi

candidates=(${(f)"$(${(Q)words[1]} complete -- "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)"})
if [[ $candidates[1] == :file ]]; then
    compset -P '--*='
    _files
else
    local -a open=(${(M)candidates:#(*=|/*)})
    compadd -S '' -- $open
    compadd -- ${candidates:|open}
    ((compstate[nmatches] > 0))
fi
