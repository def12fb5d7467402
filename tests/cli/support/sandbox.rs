//! A folder to run the command in.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use fastrand::Rng;
use tempfile::TempDir;

pub const HAMDEX: &str = env!("CARGO_BIN_EXE_hamdex");

pub struct Sandbox(pub TempDir);

pub struct Outcome {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Outcome {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code(), out: text(&output.stdout), err: text(&output.stderr) }
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.status, Some(0), "{}", self.err);
        self
    }

    #[track_caller]
    pub fn says(self, phrase: &str) -> Self {
        assert!(self.err.contains(phrase), "{phrase:?} is not in: {}", self.err);
        self
    }

    #[track_caller]
    pub fn fails(self, status: i32, phrase: &str) {
        assert_eq!(self.status, Some(status), "{}", self.err);
        self.says(phrase);
    }
}

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn files(&self) -> Vec<String> {
        let names = std::fs::read_dir(&self.0)
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut names = Vec::from_iter(names);
        names.sort();
        names
    }

    /// Every file below it that is not hidden, with its bytes.
    pub fn contents(&self) -> BTreeMap<String, Vec<u8>> {
        let is_shown =
            |entry: &walkdir::DirEntry| !entry.file_name().to_string_lossy().starts_with('.');
        let entries =
            walkdir::WalkDir::new(&self.0).min_depth(1).into_iter().filter_entry(is_shown);
        let files = entries.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file());
        let name =
            |path: &PathBuf| path.strip_prefix(&self.0).unwrap().to_str().unwrap().to_owned();
        files.map(|path| (name(&path), std::fs::read(path).unwrap())).collect()
    }

    /// The run must fail, and change no file but an index.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, status: i32, phrase: &str) {
        let documents = || {
            Vec::from_iter(self.contents().into_iter().filter(|(name, _)| !name.ends_with(".hdx")))
        };
        let before = documents();
        self.run(arguments).fails(status, phrase);
        assert!(before == documents(), "{arguments}");
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn spawn(&self, arguments: &str) -> Child {
        self.command(HAMDEX).args(arguments.split_whitespace()).spawn().unwrap()
    }

    pub fn feed(&self, arguments: &str, input: impl AsRef<[u8]>) -> Outcome {
        let mut child = self.spawn(arguments);
        let input = input.as_ref();
        let mut stdin = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            // A command that fails need not read its input.
            scope.spawn(move || stdin.write_all(input));
            Outcome::of(child)
        })
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        self.feed(arguments, "")
    }

    #[track_caller]
    pub fn out(&self, arguments: &str) -> String {
        self.run(arguments).ok().out
    }

    #[track_caller]
    pub fn info(&self, index: &str) -> serde_json::Value {
        serde_json::from_str(&self.out(&format!("info {index} --json"))).unwrap()
    }
}

/// Made-up words; texts of different seeds have nothing in common.
pub fn prose(seed: u64, words: usize) -> String {
    let mut rng = Rng::with_seed(seed);
    let word = |_| (0..6).map(|_| rng.lowercase()).collect::<String>();
    (0..words).map(word).collect::<Vec<_>>().join(" ")
}

pub fn random_raw(seed: u64, count: usize) -> Vec<u8> {
    let mut bytes = vec![0; 8 * count];
    Rng::with_seed(seed).fill(&mut bytes);
    bytes
}
