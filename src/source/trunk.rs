//! Finding the trunk: the branch that counts as merged.

use anyhow::Result;

use super::git::Git;
use super::{Workspace, jj};

const USUAL_NAMES: [&str; 3] = ["main", "master", "trunk"];

/// The trunk, as the remotes and this repository have it.
#[derive(Default)]
pub(super) struct Trunk {
    /// Without its remote. jj can name a trunk that is no branch.
    pub branch: Option<String>,
    /// Remote branches come first. Empty if there is no trunk.
    pub tips: Vec<Tip>,
    /// The tips that everyone can fetch: neither a fork's, nor a local one beside a remote.
    pub shared: Vec<Tip>,
    pub has_remote: bool,
    /// The evidence is too weak to conclude that work which is not on it is unmerged.
    pub is_guess: bool,
}

#[derive(Clone)]
pub(super) struct Tip {
    /// As one would write it in a rebase.
    pub name: String,
    pub commit: String,
}

struct Branch {
    remote: Option<String>,
    name: String,
    commit: String,
}

struct Branches {
    all: Vec<Branch>,
    /// The remotes whose branches can be the trunk.
    remotes: Vec<String>,
    /// What each `REMOTE/HEAD` points to, as `REMOTE/NAME`.
    defaults: Vec<String>,
}

impl Trunk {
    pub fn name(&self) -> String {
        self.branch.clone().unwrap_or("trunk()".to_owned())
    }

    /// `setting` is the flake's `guard.trunk`.
    pub async fn find(git: &Git, workspace: &Workspace, setting: Option<&str>) -> Result<Self> {
        let mut branches = Branches::read(git, workspace).await?;
        if let Some(setting) = setting {
            return Ok(branches.named_in_setting(setting));
        }
        if let Some(commit) = ask_jj(workspace, jj::trunk(workspace)).await? {
            let at_trunk = branches.all.iter().filter(|b| b.remote.is_some() && b.commit == commit);
            let branch = at_trunk.min_by_key(|branch| !USUAL_NAMES.contains(&&*branch.name));
            let mut trunk = branch.map(|branch| branches.named(&branch.name)).unwrap_or_default();
            trunk.tips.retain(|tip| tip.commit != commit);
            trunk.tips.insert(0, Tip { name: "trunk()".to_owned(), commit });
            trunk.has_remote = !branches.remotes.is_empty();
            if trunk.shared.is_empty() && !trunk.has_remote {
                trunk.shared.push(trunk.tips[0].clone());
            }
            return Ok(trunk);
        }
        if let Some(name) = default_name(git, &branches).await? {
            return Ok(branches.named(&name));
        }
        let guess =
            if branches.remotes.is_empty() { branch_of_main_worktree(git).await? } else { None };
        Ok(guess.map(|name| Self { is_guess: true, ..branches.named(&name) }).unwrap_or_default())
    }
}

/// The name of the trunk, from the strongest evidence that there is.
async fn default_name(git: &Git, branches: &Branches) -> Result<Option<String>> {
    let remote = || branches.all.iter().filter(|b| b.remote.is_some() && branches.counts(b));
    if let Some(default) = remote().find(|branch| branches.defaults.contains(&branch.full_name())) {
        return Ok(Some(default.name.clone()));
    }
    let (head, configured) = tokio::try_join!(
        head_of_bare_repository(git),
        git.find(&["config", "init.defaultBranch"])
    )?;
    let names: Vec<_> =
        head.into_iter().chain(configured).chain(USUAL_NAMES.map(String::from)).collect();
    if let Some(name) = names.iter().find(|name| remote().any(|branch| branch.name == **name)) {
        return Ok(Some(name.clone()));
    }
    // `git remote add` records no default. `--single-branch` hides the other branches.
    if let [only] = remote().collect::<Vec<_>>()[..] {
        let key = format!("remote.{}.fetch", only.remote.as_deref().unwrap_or_default());
        if git.find(&["config", "--get-all", &key]).await?.is_some_and(|spec| spec.contains('*')) {
            return Ok(Some(only.name.clone()));
        }
    }
    Ok(names.into_iter().find(|name| !branches.named(name).tips.is_empty()))
}

/// `git clone --bare` keeps the remote's default branch as its own HEAD.
async fn head_of_bare_repository(git: &Git) -> Result<Option<String>> {
    if git.find(&["config", "--type=bool", "core.bare"]).await?.as_deref() != Some("true") {
        return Ok(None);
    }
    let args = ["rev-parse", "--verify", "--quiet", "--symbolic-full-name", "main-worktree/HEAD"];
    Ok(git.find(&args).await?.and_then(|name| Some(name.strip_prefix("refs/heads/")?.to_owned())))
}

/// Where worktrees were added to a checkout, its branch, unless that was itself branched off.
async fn branch_of_main_worktree(git: &Git) -> Result<Option<String>> {
    let list = git.run(&["worktree", "list", "--porcelain"]).await?;
    let [main, _, ..] = list.split_terminator("\n\n").collect::<Vec<_>>()[..] else {
        return Ok(None);
    };
    let Some(name) = main.lines().find_map(|line| line.strip_prefix("branch refs/heads/")) else {
        return Ok(None);
    };
    let reflog = ["log", "--walk-reflogs", "--format=%gs", &format!("refs/heads/{name}"), "--"];
    Ok((!git.run(&reflog).await?.contains("branch: Created from")).then(|| name.to_owned()))
}

/// Where there is a `.git` too, git alone will do: jj may not even be installed.
async fn ask_jj<T: Default>(
    workspace: &Workspace,
    question: impl Future<Output = Result<T>>,
) -> Result<T> {
    match (workspace.has_jj(), workspace.has_git()) {
        (false, _) => Ok(T::default()),
        (true, true) => Ok(question.await.unwrap_or_default()),
        (true, false) => question.await,
    }
}

impl Branches {
    async fn read(git: &Git, workspace: &Workspace) -> Result<Self> {
        let format = "--format=%(objectname) %(refname) %(symref)";
        let refs = git.run(&["for-each-ref", format, "refs/remotes", "refs/heads"]).await?;
        // jj does not always export its bookmarks to git.
        let bookmarks = ask_jj(workspace, jj::bookmarks(workspace)).await?;
        let (mut all, mut defaults) = (Vec::new(), Vec::new());
        for line in bookmarks.lines().chain(refs.lines()) {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                [commit, name] => all.extend(Branch::parse(commit, name)),
                [_, _, to] => defaults.extend(to.strip_prefix("refs/remotes/").map(String::from)),
                _ => {}
            }
        }
        all.sort_by_key(|branch| (branch.remote.is_none(), branch.remote.clone()));

        // Beside these two, another remote is likely to be a colleague's fork.
        let mut remotes: Vec<_> = all.iter().filter_map(|branch| branch.remote.clone()).collect();
        let is_usual = |remote: &String| remote == "origin" || remote == "upstream";
        if remotes.iter().any(is_usual) {
            remotes.retain(is_usual);
        }
        Ok(Self { all, remotes, defaults })
    }

    fn counts(&self, branch: &Branch) -> bool {
        branch.remote.as_ref().is_none_or(|remote| self.remotes.contains(remote))
    }

    fn named(&self, name: &str) -> Trunk {
        let mut tips: Vec<Tip> = Vec::new();
        let named = || self.all.iter().filter(|branch| branch.name == name && self.counts(branch));
        for branch in named() {
            if !tips.iter().any(|tip| tip.commit == branch.commit) {
                tips.push(branch.tip());
            }
        }
        let has_remote = !self.remotes.is_empty();
        let shared = match named().find(|branch| branch.remote.as_deref() == Some("upstream")) {
            Some(upstream) => vec![upstream.tip()],
            None => {
                named().filter(|it| it.remote.is_some() == has_remote).map(Branch::tip).collect()
            }
        };
        Trunk { branch: Some(name.to_owned()), tips, shared, has_remote, is_guess: false }
    }

    /// Takes `NAME`, `REMOTE/NAME`, jj's `NAME@REMOTE`, or a full ref.
    fn named_in_setting(&mut self, setting: &str) -> Trunk {
        let setting = setting.trim_start_matches("refs/heads/").trim_start_matches("refs/remotes/");
        let on_remote = self.all.iter().find_map(|branch| {
            let remote = branch.remote.as_ref()?;
            let spellings = [branch.full_name(), format!("{}@{remote}", branch.name)];
            spellings.iter().any(|spelling| spelling == setting).then_some((remote, &branch.name))
        });
        let Some((remote, name)) = on_remote else { return self.named(setting) };
        self.remotes = vec![remote.clone()];
        self.named(name)
    }
}

impl Branch {
    fn parse(commit: &str, reference: &str) -> Option<Self> {
        let (remote, name) = match reference.strip_prefix("refs/remotes/") {
            Some(rest) => rest.split_once('/').map(|(remote, name)| (Some(remote), name))?,
            None => (None, reference.strip_prefix("refs/heads/")?),
        };
        Some(Self { remote: remote.map(Into::into), name: name.into(), commit: commit.into() })
    }

    fn tip(&self) -> Tip {
        Tip { name: self.full_name(), commit: self.commit.clone() }
    }

    fn full_name(&self) -> String {
        self.remote.as_ref().map_or(self.name.clone(), |remote| format!("{remote}/{}", self.name))
    }
}
