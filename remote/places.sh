# Where the guard keeps things on a host. The files in remote/ are joined into one script for
# `bash -s`. They need bash 3.2 and only what GNU, BusyBox and BSD systems have in common.

export LC_ALL=C
run_dir=/run/deploy-guard
state_dir=/var/lib/deploy-guard

# Whether this account may create things in directory $1, creating it if need be.
may_write() {
  if [[ -e $1 || -L $1 ]]; then
    [[ -d $1 && ! -L $1 && -w $1 ]]
  else
    [[ -w ${1%/*} ]]
  fi
}
