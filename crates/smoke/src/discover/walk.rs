//! Goes down the tree of commands, and decides by its help whether each offered word is one.

use std::collections::HashSet;
use std::sync::OnceLock;

use super::answer::{Answer, UNKNOWN_WORD};
use super::subcommands::{Candidate, Evidence, candidates};
use super::usage::{self, Argument};
use super::{Discovery, Leaf, flags};
use crate::command::shell_line;
use crate::{CommandPath, Error, parallel};

const MAX_DEPTH: usize = 12;
const MAX_COMMANDS: usize = 50_000;
/// How many pages to ask for before going deeper. Going deep early finds an endless tree out.
const BATCH: usize = 32;

/// A command whose help has been read.
struct Node {
    path: CommandPath,
    summary: String,
    answer: Answer,
    offered: Vec<Candidate>,
    /// Its answer to [`UNKNOWN_WORD`], which is asked for when a word is in doubt.
    control: OnceLock<Option<Answer>>,
}

/// What asking for the help of a candidate has shown.
enum Verdict {
    /// It is a command, with this page.
    OwnPage(Box<Node>),
    /// It must not be asked.
    NotAsked,
    /// It gets the page of its group, or the program's.
    SharedPage,
    /// It gets no help, and neither does an unknown word. This is how.
    LikeAnyWord(String),
    /// The program knows the word, but gives no help for it. This is how.
    NoHelp(String),
    /// The program says that it has no such command, in this way.
    Rejected(String),
}

struct Walk<'a> {
    discovery: &'a Discovery<'a>,
    /// The text of the program's first page.
    top: String,
    /// Commands with candidates still to ask about, the deepest last.
    pending: Vec<Node>,
    seen: HashSet<CommandPath>,
    leaves: Vec<Leaf>,
}

pub(super) fn leaves(discovery: &Discovery<'_>) -> Result<Vec<Leaf>, Error> {
    let top = top(discovery)?;
    let (call, failure) = (top.answer.call.clone(), top.answer.failure.clone());
    let mut walk = Walk {
        discovery,
        top: top.answer.text.clone(),
        pending: vec![top],
        seen: HashSet::new(),
        leaves: Vec::new(),
    };

    let mut total = 0;
    while !walk.pending.is_empty() {
        let mut groups = Vec::new();
        let end = total + BATCH;
        while total < end
            && let Some(group) = walk.pending.pop()
        {
            total += group.offered.len();
            if !group.offered.is_empty()
                && (group.path.words().len() >= MAX_DEPTH || total > MAX_COMMANDS)
            {
                let reason = format!("leads past {MAX_DEPTH} levels or {MAX_COMMANDS} commands");
                return Err(discovery.failure(&group.answer.call, &reason));
            }
            groups.push(group);
        }
        walk.visit(groups)?;
    }

    if walk.leaves.iter().any(|leaf| leaf.path == CommandPath::ROOT) {
        let none = "shows none; a `list` command in [program] can print them instead, one a line: \
            list = { exec = ['cat', 'commands.txt'] }";
        return Err(discovery.failure(&call, failure.as_deref().unwrap_or(none)));
    }
    walk.leaves.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(walk.leaves)
}

/// The program's first page, with the commands of its full list if it points to one.
fn top(discovery: &Discovery<'_>) -> Result<Node, Error> {
    let answer = discovery.help(&CommandPath::ROOT, false)?;
    let mut top = Node::new(discovery, CommandPath::ROOT, String::new(), answer);
    if let Some(words) = top.answer.full_list()
        && discovery.may_ask(&CommandPath::ROOT.join(&words[..1]))
    {
        let listed = candidates(&discovery.run(&words)?, &discovery.program, &top.path);
        if listed.len() > top.offered.len() {
            top.offered = listed;
        }
    }
    Ok(top)
}

impl Node {
    fn new(discovery: &Discovery<'_>, path: CommandPath, summary: String, answer: Answer) -> Self {
        let offered = candidates(&answer, &discovery.program, &path);
        Self { path, summary, answer, offered, control: OnceLock::new() }
    }

    /// Whether its usage has its own name, and not that of a command that it is an alias of.
    fn is_named(&self) -> bool {
        let words = self.path.words();
        self.answer.page.usage.count_named(&words[words.len().saturating_sub(1)..]) == 1
    }

    fn offers_the_same_as(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|node| node.offered.iter().map(|c| &c.words));
        ours.eq(theirs)
    }

    fn into_leaf(self) -> Leaf {
        let page = &self.answer.page;
        let mut required = page.usage.required(self.path.words());
        for flag in flags::required(page) {
            let value = Argument::Value(usage::value_name(&flag));
            let flag = Argument::Flag(flag);
            if !required.contains(&flag) {
                required.extend([flag, value]);
            }
        }
        Leaf { path: self.path, summary: self.summary, flags: Some(flags::listed(page)), required }
    }
}

/// What the answers of a group's candidates tell about each other.
#[derive(Default)]
struct Siblings {
    /// The paragraphs of the group's page that have a command with a page of its own.
    proven_paragraphs: HashSet<usize>,
    /// The usage of each of those commands, from its name on.
    usages: HashSet<String>,
    /// The names of those whose usage is not known.
    not_asked: HashSet<String>,
}

impl Siblings {
    fn new(candidates: &[Candidate], verdicts: &[Verdict]) -> Self {
        let mut siblings = Self::default();
        for (candidate, verdict) in candidates.iter().zip(verdicts) {
            match verdict {
                Verdict::OwnPage(node) => {
                    let name = node.path.words().last().map(String::as_str);
                    let mut endings = node.answer.page.usage.endings();
                    let own = endings.find(|ending| ending.split(' ').next() == name);
                    siblings.usages.extend(own.map(str::to_owned));
                    siblings.proven_paragraphs.insert(candidate.paragraph);
                }
                Verdict::NotAsked => siblings.not_asked.extend(candidate.words.first().cloned()),
                _ => {}
            }
        }
        siblings
    }

    /// An alias answers with the usage of the command that it stands for.
    fn have_alias(&self, node: &Node) -> bool {
        let is_of_sibling = |ending: &str| {
            self.usages.contains(ending)
                || ending.split(' ').next().is_some_and(|name| self.not_asked.contains(name))
        };
        !node.is_named() && node.answer.page.usage.endings().any(is_of_sibling)
    }
}

impl Walk<'_> {
    /// Asks about all that `groups` offer.
    fn visit(&mut self, groups: Vec<Node>) -> Result<(), Error> {
        let offers = groups.iter().flat_map(|g| g.offered.iter().map(move |offer| (g, offer)));
        let verdicts = parallel::map(&offers.collect::<Vec<_>>(), self.discovery.jobs, |offer| {
            self.judge(offer.0, offer.1)
        });
        let mut verdicts = verdicts.into_iter();
        for group in groups {
            let own: Result<_, _> = verdicts.by_ref().take(group.offered.len()).collect();
            if !self.keep_commands(&group, own?) {
                self.leaves.push(group.into_leaf());
            }
        }
        self.pending.sort_by_key(|node| node.path.words().len());
        Ok(())
    }

    fn judge(&self, group: &Node, candidate: &Candidate) -> Result<Verdict, Error> {
        // The first word's own page tells whether the others are commands below it.
        if candidate.may_be_shorter
            && let Verdict::OwnPage(node) = self.ask(group, candidate, &candidate.words[..1])?
            && node.is_named()
        {
            return Ok(Verdict::OwnPage(node));
        }
        self.ask(group, candidate, &candidate.words)
    }

    fn ask(&self, group: &Node, candidate: &Candidate, words: &[String]) -> Result<Verdict, Error> {
        let Candidate { evidence, needs_help_command, .. } = candidate;
        let is_certain = *evidence == Evidence::Certain;
        let discovery = self.discovery;
        if !(1..=words.len()).all(|end| discovery.may_ask(&group.path.join(&words[..end]))) {
            return Ok(Verdict::NotAsked);
        }
        let answer = discovery.help(&group.path.join(words), *needs_help_command)?;
        if answer.text == group.answer.text || answer.text == self.top {
            return Ok(Verdict::SharedPage);
        }

        let named = answer.page.usage.count_named(words);
        let node = Node::new(discovery, group.path.join(words), candidate.summary.clone(), answer);
        let answer = &node.answer;
        let is_help = answer.failure.is_none() || answer.looks_like_help;
        if is_certain && named > 0 && is_help {
            return Ok(Verdict::OwnPage(node.into()));
        }

        let how = answer.failure.clone().unwrap_or_else(|| "shows no help of its own".into());
        let unknown = group.path.child(UNKNOWN_WORD);
        let control =
            group.control.get_or_init(|| discovery.help(&unknown, *needs_help_command).ok());
        Ok(match control {
            Some(control) if answer.rejects(words, control) => Verdict::Rejected(how),
            _ if named == 0 && node.offers_the_same_as(group) => Verdict::SharedPage,
            Some(control) if answer.equals(control) => {
                // Some programs want a login or a server before they look at the word.
                if answer.is_about_something_else() {
                    Verdict::NoHelp(how)
                } else {
                    Verdict::LikeAnyWord(how)
                }
            }
            _ if is_help && (is_certain || named > 0) => Verdict::OwnPage(node.into()),
            _ => Verdict::NoHelp(how),
        })
    }

    /// Keeps those of a group's candidates that are commands, and says whether there were any.
    fn keep_commands(&mut self, group: &Node, verdicts: Vec<Verdict>) -> bool {
        let siblings = Siblings::new(&group.offered, &verdicts);
        // A hand-written program may treat every word alike, and then its list is all there is.
        let treats_all_alike = siblings.proven_paragraphs.is_empty();

        let mut found_any = false;
        for (candidate, verdict) in group.offered.iter().zip(verdicts) {
            let is_among_commands = siblings.proven_paragraphs.contains(&candidate.paragraph);
            let is_certain = match candidate.evidence {
                Evidence::Certain => true,
                Evidence::Likely => is_among_commands,
                Evidence::Weak => false,
            };
            let is_one_word = candidate.may_be_shorter
                && ((treats_all_alike && !candidate.is_among_marked)
                    || self.discovery.never_run.contains(&group.path.join(&candidate.words[..1])));
            let (words, arguments) =
                candidate.words.split_at(if is_one_word { 1 } else { candidate.words.len() });
            let path = group.path.join(words);
            let is_dangerous = self.discovery.never_run.contains(&path);
            let (is_command, note) = match verdict {
                Verdict::OwnPage(node) => {
                    let is_alias = siblings.have_alias(&node);
                    let is_help_topics = words == ["help"] && !node.offered.is_empty();
                    if !is_alias && !is_help_topics && self.seen.insert(node.path.clone()) {
                        self.pending.push(*node);
                    }
                    found_any = true;
                    continue;
                }
                Verdict::NotAsked if is_dangerous => (true, None),
                Verdict::NotAsked => {
                    let note = "it looks destructive, and so is not asked for its help";
                    (candidate.evidence != Evidence::Weak, Some(note.into()))
                }
                Verdict::SharedPage if is_certain && (treats_all_alike || is_among_commands) => {
                    (true, None)
                }
                Verdict::SharedPage => (false, Some("it has no help of its own".into())),
                Verdict::LikeAnyWord(_) if is_certain && treats_all_alike => (true, None),
                Verdict::NoHelp(how) => (is_certain, Some(format!("asked for its help, it {how}"))),
                Verdict::LikeAnyWord(how) | Verdict::Rejected(how) => {
                    (false, Some(format!("it {how}")))
                }
            };
            if let Some(note) = note {
                let command = shell_line(&[&self.discovery.program, path.words()].concat());
                let outcome = if is_command { "is taken for a leaf" } else { "is left out" };
                self.discovery.note(&format!("`{command}` {outcome}: {note}"));
            }
            found_any |= is_command;
            if is_command && self.seen.insert(path.clone()) {
                let required =
                    usage::required(&format!("{} {}", arguments.join(" "), candidate.arguments));
                let summary = candidate.summary.clone();
                self.leaves.push(Leaf { path, summary, flags: None, required });
            }
        }
        found_any
    }
}
