//! Long journals.

use crate::bed::Host;
use crate::measure::*;

const JOURNAL: &str = "/var/lib/deploy-guard/journal.jsonl";
/// The size at which a host starts a new journal.
const FULL: usize = 8 << 20;

/// `log` and `reconcile` over two hosts, with a full journal on each and then ten times that.
pub fn reading() {
    let hosts = [Host::start(), Host::start()];
    let workspace = workspace_for(&addresses(&hosts));
    on_free_hosts(&workspace, "-s .");
    let [usual, tenfold] = [FULL, 10 * FULL].map(|bytes| {
        hosts.iter().for_each(|host| fill(host, bytes));
        ["log", "log --since 1h", "reconcile"]
            .map(|args| (args, time_and_memory(workspace.guard(args))))
    });
    for ((args, (usual, _)), (_, (tenfold, megabytes))) in usual.into_iter().zip(tenfold) {
        report(&format!("{args}, ten times the journal, {megabytes} MB"), tenfold, usual);
    }
}

/// Repeats the host's first deploy, each time as another call and a minute later, up to a day ago.
fn fill(host: &Host, bytes: usize) {
    host.sh(format!("cp -n {JOURNAL} /var/lib/first || true"));
    let program = r#"
        use POSIX 'strftime';
        my $deploy = do { local $/; <STDIN> };
        for my $ago (reverse 1 .. $ARGV[0] / length $deploy) {
            my ($copy, $then) = ($deploy, time - 86400 - 60 * $ago);
            my $time = strftime '%FT%TZ', gmtime $then;
            $copy =~ s/"time":"[^"]*","ms":\d+/"time":"$time","ms":${then}000/g;
            $copy =~ s/"(id|call)":"/"$1":"$ago/g;
            print $copy;
        }
        print $deploy;"#;
    host.write("/var/lib/fill.pl", program);
    host.sh(format!("perl /var/lib/fill.pl {bytes} </var/lib/first >{JOURNAL}"));
}
