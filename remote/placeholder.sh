# Earlier releases know no freeze, so a frozen host shows them a placeholder lease.
# The real lease, if there is one, is in its `under.` lines, where this release reads it.

# Sets `wanted_placeholder` to the freeze's id if the lease should have one, or to nothing.
# A run that is under way gets no placeholder, since it may be an earlier release's.
find_wanted_placeholder() {
  wanted_placeholder=
  [[ -n $is_frozen ]] || return 0
  [[ $state == held && -n $lease_pulse ]] && ((now - lease_renewed < 3 * lease_pulse + 60000)) ||
    wanted_placeholder=$freeze_id
}

# Sets `meta` to a placeholder over the lease whose lines are $1. It lasts as long as either does.
format_placeholder() {
  local rest=${1:+${1%$'\n'}$'\n'} ttl=$freeze_ttl lease_end
  if [[ -n $rest && $lease_ttl == never ]]; then
    ttl=never
  elif [[ -n $rest && $ttl != never ]]; then
    lease_end=$(((lease_renewed - freeze_since) / 1000 + lease_ttl + 1))
    ((ttl >= lease_end)) || ttl=$lease_end
  fi
  printf -v meta '%s\n' version=1 "id=$freeze_since.0" "holder=FROZEN by $freeze_holder" \
    "reason=${freeze_reason:+$freeze_reason; }do not steal this, it is a freeze" "ttl=$ttl" \
    "acquired=$freeze_since" "renewed=$freeze_since" "boot=$boot" phase=reserved "freeze=$freeze_id"
  while [[ -n $rest ]]; do
    meta+=under.${rest%%$'\n'*}$'\n'
    rest=${rest#*$'\n'}
  done
}

# Leaves the host with no lease. A frozen one gets its placeholder in the same step.
vacate_lease() {
  local meta
  if [[ -z $is_frozen ]]; then
    remove_lease
  else
    format_placeholder ''
    stage_meta "$meta" && commit_lease
  fi
}

# Prepares $1 as the next lease, for `commit_lease`.
stage_lease() {
  local meta=$1
  find_wanted_placeholder
  [[ -z $wanted_placeholder || -z $1 ]] || format_placeholder "$1"
  stage_meta "$meta"
}
