#!/bin/sh
# Usage: ssh [--program PROGRAM] ARGUMENT...
# The ssh to a jump host. It may use the user's master but must not become one: deploy-rs would
# share that connection, and lose it when the guard ends its own.

program=ssh
if [ "${1-}" = --program ]; then
    program=$2
    shift 2
fi

# Takes this folder off PATH, so that `ssh` is the real one again.
entry=:${0%/*}:
PATH=:$PATH:
while [ "${PATH#*"$entry"}" != "$PATH" ]; do
    PATH=${PATH%%"$entry"*}:${PATH#*"$entry"}
done
PATH=${PATH#:}
PATH=${PATH%:}

# A persistent master is a process of its own, which outlives the guard.
if [ -n "${GUARD_SSH_MAY_PERSIST-}" ] &&
    "$program" -G "$@" </dev/null 2>/dev/null | grep -Eq '^controlpersist (yes|[0-9])'; then
    exec "$program" "$@"
fi
exec "$program" -o ControlMaster=no "$@"
