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

if [ -z "${GUARD_SSH_ATTENDED-}" ]; then
    set -- -o ControlMaster=no -o NumberOfPasswordPrompts=1 "$@"
elif ! "$program" -G "$@" </dev/null 2>/dev/null | grep -Eq '^controlpersist (yes|[0-9])'; then
    # Only a persistent master is a process of its own, which outlives the guard.
    set -- -o ControlMaster=no "$@"
fi
# Below INFO, ssh shows neither a sign-in link nor why the jump host could not connect.
exec "$program" -o LogLevel=INFO "$@"
