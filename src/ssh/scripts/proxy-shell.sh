#!/bin/sh
# ssh runs ProxyJump and ProxyCommand as `$SHELL -c 'exec COMMAND'`, and this is its $SHELL. It
# sends each ssh that COMMAND starts through jump-ssh.sh, which is installed beside it as `ssh`.

folder=${0%/*}
if [ $# -eq 2 ] && [ "$1" = -c ] && [ "${2#exec }" != "$2" ]; then
    command=${2#exec }
    case ${command%% *} in
    ssh | */ssh) set -- -c "exec '$folder/ssh' --program $command" ;;
    *) PATH=$folder:$PATH ;;
    esac
fi
exec "$GUARD_SSH_SHELL" "$@"
