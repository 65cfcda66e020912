# shellcheck shell=bash

# Perl, because it can pass on a name and leaves the environment alone. A script never learns
# the name that it was called by, so this passes on its path.
wrapProgram() {
  local program=$1 hidden=${1%/*}/.${1##*/}-wrapped
  mv "$program" "$hidden"
  shift
  {
    echo '#!/usr/bin/perl'
    while (($#)); do
      case $1 in
        --set-default) echo "\$ENV{$2} //= '$3';" && shift 3 ;;
        --suffix) echo "\$ENV{$2} .= '$3$4';" && shift 4 ;;
        *) return 1 ;;
      esac
    done
    echo "exec { '$hidden' } \$0, @ARGV;"
  } >"$program"
  chmod +x "$program"
}
