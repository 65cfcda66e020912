//! The network between one guard and its host. Nothing passes until the test lets it.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use tempfile::TempDir;

use super::helper::{Helper, Reply};
use super::{Call, HANG_LIMIT, Host, Output, Running, holds_within};

pub struct Relay<'a> {
    pub guard: Running,
    host: &'a Host,
    /// Where bin/bash leaves a pair of files for each session.
    folder: TempDir,
    /// Oldest first, so that no request is served after one that cancels it, unless it is held up.
    sessions: Vec<Rc<Session>>,
}

/// One `bash -s`. Its helper lives for as long as a request may still reach it.
struct Session {
    pipe: PathBuf,
    requests: File,
    unread: RefCell<String>,
    /// `None` once it is cut.
    replies: RefCell<Option<File>>,
    helper: RefCell<Helper>,
}

/// On its way to the host. The first of a session has the helper's script in front.
pub struct Request {
    pub text: String,
    session: Rc<Session>,
}

impl<'a> Relay<'a> {
    pub fn start(host: &'a Host, guard: Call) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let guard = guard.env("RELAY", folder.path()).spawn();
        Self { guard, host, folder, sessions: Vec::new() }
    }

    /// Waits for a request. `None` once the guard has ended.
    #[track_caller]
    pub fn next(&mut self) -> Option<Request> {
        let request = self.next_within(HANG_LIMIT);
        assert!(request.is_some() || !self.guard.is_running(), "hung: {}", self.guard.stderr());
        request
    }

    pub fn next_within(&mut self, limit: Duration) -> Option<Request> {
        let mut request = None;
        holds_within(limit, Duration::from_millis(4), || {
            self.accept();
            request = self.sessions.iter().find_map(Session::read_request);
            request.is_some() || !self.guard.is_running()
        });
        request
    }

    /// Answers requests up to the first that has `text` in it, and returns that one.
    #[track_caller]
    pub fn until(&mut self, text: &str) -> Request {
        loop {
            let Some(request) = self.next() else { panic!("no {text}: {}", self.guard.finish()) };
            if request.has(text) {
                return request;
            }
            request.answer();
        }
    }

    /// Answers all further requests.
    #[track_caller]
    pub fn finish(&mut self) -> Output {
        while let Some(request) = self.next() {
            request.answer();
        }
        self.guard.finish()
    }

    pub fn sessions(&self) -> usize {
        self.sessions.len()
    }

    /// Cuts every session. One that has sent nothing may still be opening its pipe, and is left.
    pub fn hang_up(&self) {
        let is_open = |session: &&Rc<Session>| session.requests.metadata().unwrap().len() > 0;
        self.sessions.iter().filter(is_open).for_each(|session| drop(session.replies.take()));
    }

    /// Tells the guard that the host is slow, and not silent.
    pub fn keep_waiting(&mut self) {
        self.accept();
        self.sessions.iter().for_each(|session| session.write("\n"));
    }

    fn accept(&mut self) {
        for file in fs::read_dir(self.folder.path()).unwrap() {
            let path = file.unwrap().path();
            if path.extension().is_some_and(|ending| ending == "replies")
                && !self.sessions.iter().any(|session| session.pipe == path)
            {
                self.sessions.push(Rc::new(Session::open(&path, self.host)));
            }
        }
    }
}

impl Drop for Relay<'_> {
    /// A session that was never accepted would wait for its pipe for ever.
    fn drop(&mut self) {
        self.accept();
        self.hang_up();
    }
}

impl Session {
    fn open(replies: &Path, host: &Host) -> Self {
        Self {
            pipe: replies.into(),
            requests: File::open(replies.with_extension("requests")).unwrap(),
            unread: RefCell::default(),
            // Opened for reading too, so that this does not wait for a reader.
            replies: Some(File::options().read(true).write(true).open(replies).unwrap()).into(),
            helper: Helper::start(host.bash()).into(),
        }
    }

    fn read_request(self: &Rc<Self>) -> Option<Request> {
        self.replies.borrow().as_ref()?;
        let mut unread = self.unread.borrow_mut();
        (&self.requests).read_to_string(&mut unread).unwrap();
        let length = unread.find("\n#end\n")? + "\n#end\n".len();
        Some(Request { text: unread.drain(..length).collect(), session: self.clone() })
    }

    fn write(&self, text: &str) {
        if let Some(replies) = &mut *self.replies.borrow_mut() {
            replies.write_all(text.as_bytes()).unwrap();
        }
    }
}

impl Request {
    /// Whether `text` is in the request itself, and not just in the script.
    pub fn has(&self, text: &str) -> bool {
        self.text.lines().any(|line| line.starts_with('#') && line.contains(text))
    }

    /// Has the host carry it out, and passes the reply on.
    pub fn answer(&self) {
        self.reply_with(&self.deliver().0);
    }

    /// Has the host carry it out. The guard learns nothing.
    pub fn deliver(&self) -> Reply {
        self.deliver_unless(|| false).expect("the helper ended")
    }

    /// Stops waiting for the host if `condition` comes to hold.
    pub fn deliver_unless(&self, condition: impl Fn() -> bool) -> Option<Reply> {
        self.session.helper.borrow_mut().send(&self.text).reply_unless(condition)
    }

    /// Delivers it as the last of its session. A request that is cancelled gets no reply.
    pub fn deliver_late(&self) -> Option<Reply> {
        self.session.helper.borrow_mut().send(&self.text);
        self.await_end()
    }

    /// Lets the helper finish what it has been sent.
    pub fn await_end(&self) -> Option<Reply> {
        self.session.helper.borrow_mut().close_input().reply()
    }

    pub fn reply_with(&self, text: &str) {
        self.session.write(text);
    }

    /// Ends the session for the guard. This request can still be delivered.
    pub fn hang_up(&self) {
        self.session.replies.take();
    }
}
