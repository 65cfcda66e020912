#!/bin/sh
# ssh's SSH_ASKPASS for a login with no terminal. It hands the prompt in $1 to the user's own
# askpass, if ssh would have used that. stderr.rs reads the lines that this prints.

theirs=${GUARD_SSH_ASKPASS-}
[ "${DISPLAY-}" != none ] || unset DISPLAY

if [ "${SSH_ASKPASS_PROMPT-}" = none ]; then
    # A notice, such as to touch a key. It needs no answer.
    [ -z "$theirs" ] || exec "$theirs" "$@"
    exit 1
fi

if [ -n "$theirs" ]; then
    echo "deploy-guard askpass: waiting" >&2
    # One dialog at a time, however many hosts ask.
    mutex=$GUARD_SSH_MUTEX
    trap 'exit 1' HUP TERM
    until mkdir "$mutex" 2>/dev/null; do
        [ -d "${mutex%/*}" ] || exit 1
        sleep 0.05
    done
    trap 'rmdir "$mutex"' EXIT
    "$theirs" "$@"
    status=$?
    echo "deploy-guard askpass: done" >&2
    [ "$status" -ne 0 ] || exit 0
fi

# With no answer to these, ssh goes on to its next key or stops by itself.
case ${SSH_ASKPASS_PROMPT-}$1 in
confirm* | 'Enter passphrase for '* | 'Enter PIN for '* | *'(yes/no'*) exit 1 ;;
esac

# With no answer to anything else it sends an empty password, which counts towards locking the
# account. So ssh is ended first.
printf 'nobody to answer "%s"\n' "$1" >&2
kill "$PPID"
exit 1
