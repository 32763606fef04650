//! Cuts what a Slurm command has printed into rows and fields, by its header.
//!
//! Slurm quotes nothing, so a field can hold the delimiter, and a job's name a newline.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::values::{is_missing, starts_with_digit};

const BUFFER_BYTES: usize = 1 << 16;
const MAX_LINE_BYTES: u64 = 1 << 20;

/// Slurm has about 120. Under fixed widths even an empty row costs a field for each.
const MAX_COLUMNS: usize = 1000;

/// As much of a name as an event takes.
pub(super) const MAX_NAME_BYTES: usize = 1024;

/// What has no header in so many lines is no dump, and may never end.
const MAX_LINES_BEFORE_HEADER: u64 = 100;

/// So many ways to divide a line with too many delimiters are tried.
const MAX_TRIALS: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Column {
    JobId,
    JobIdRaw,
    Name,
    Cluster,
    Account,
    User,
    Partition,
    State,
    Submit,
    Eligible,
    Start,
    End,
    Elapsed,
    CpuTime,
    Suspended,
    ReqTres,
    AllocTres,
    /// `squeue`'s one list, which is the request until the job runs.
    QueuedTres,
    Cpus,
    Nodes,
    ReqMem,
    NodeList,
    Parent,
    Share,
    GrpTres,
    GrpJobs,
    NodeState,
    CpuStates,
    Memory,
    AllocMem,
    Gres,
    GresUsed,
    Reason,
    /// These three are not read, and differ in what they can hold.
    OtherText,
    OtherList,
    Other,
}

/// In lower case, and without spaces and underscores.
const NAMES: [(&str, Column); 35] = [
    ("jobid", Column::JobId),
    ("jobidraw", Column::JobIdRaw),
    ("jobname name", Column::Name),
    ("cluster", Column::Cluster),
    ("account", Column::Account),
    ("user", Column::User),
    ("partition", Column::Partition),
    ("state", Column::State),
    ("submit submittime", Column::Submit),
    ("eligible eligibletime", Column::Eligible),
    ("start starttime", Column::Start),
    ("end endtime", Column::End),
    ("elapsed elapsedraw time", Column::Elapsed),
    ("cputime cputimeraw", Column::CpuTime),
    ("suspended", Column::Suspended),
    ("reqtres", Column::ReqTres),
    ("alloctres", Column::AllocTres),
    ("tresalloc", Column::QueuedTres),
    ("ncpus alloccpus", Column::Cpus),
    ("nnodes allocnodes", Column::Nodes),
    ("reqmem", Column::ReqMem),
    ("nodelist", Column::NodeList),
    ("parentname parname", Column::Parent),
    ("share fairshare", Column::Share),
    ("grptres", Column::GrpTres),
    ("grpjobs", Column::GrpJobs),
    ("statecomplete", Column::NodeState),
    ("cpus(a/i/o/t)", Column::CpuStates),
    ("memory", Column::Memory),
    ("allocmem", Column::AllocMem),
    ("gres", Column::Gres),
    ("gresused", Column::GresUsed),
    ("reason", Column::Reason),
    (
        "comment admincomment systemcomment constraints submitline workdir extra stdout stderr",
        Column::OtherText,
    ),
    ("flags qos licenses maxtres", Column::OtherList),
];

impl Column {
    fn named(name: &str) -> Self {
        let name = name.trim_matches(['"', '+', ' ']).replace([' ', '_'], "").to_ascii_lowercase();
        let found = NAMES.iter().find(|(names, _)| names.split(' ').any(|known| known == name));
        found.map_or(Self::Other, |&(_, column)| column)
    }

    fn is_text(self) -> bool {
        matches!(self, Self::Name | Self::Reason | Self::OtherText)
    }

    fn is_tres(self) -> bool {
        matches!(self, Self::ReqTres | Self::AllocTres | Self::GrpTres)
    }

    fn is_list(self) -> bool {
        self.is_tres() || matches!(self, Self::JobId | Self::Partition | Self::NodeList | Self::OtherList)
    }

    /// Whether a field of this column could look so.
    fn may_be(self, text: &str) -> bool {
        let is_balanced = || text.contains('[') == text.contains(']');
        match self {
            Self::JobId => {
                starts_with_digit(text) && is_balanced() && (text.ends_with(']') || !text.contains(','))
            }
            Self::NodeList => is_balanced() && !text.contains('='),
            Self::Cluster | Self::Account | Self::User | Self::Partition => !text.trim().contains([' ', '=']),
            Self::State => text.split([' ', '+']).next().is_some_and(|word| {
                word.len() > 3 && word.bytes().all(|letter| letter.is_ascii_uppercase() || letter == b'_')
            }),
            Self::Submit
            | Self::Eligible
            | Self::Start
            | Self::End
            | Self::Elapsed
            | Self::Suspended
            | Self::Cpus => starts_with_digit(text) || is_missing(text),
            _ if self.is_tres() => text.is_empty() || text.split(',').all(|item| item.contains('=')),
            _ => true,
        }
    }
}

pub(super) struct Header {
    columns: Vec<Column>,
    /// Of each column that is read.
    positions: [Option<usize>; Column::OtherText as usize],
    names: Vec<String>,
    layout: Layout,
}

enum Layout {
    Delimited {
        delimiter: String,
        ends_each_line: bool,
    },
    /// Each field's bytes. A value that is too long for them ends in `+`.
    Fixed(Vec<Range<usize>>),
}

impl Header {
    pub(super) fn has(&self, column: Column) -> bool {
        self.positions[column as usize].is_some()
    }

    fn new(names: Vec<&str>, layout: Layout) -> Option<Self> {
        let columns: Vec<_> = names.iter().map(|name| Column::named(name)).collect();
        // Of `squeue`'s two JOBID, the second names an array's task.
        let positions = std::array::from_fn(|wanted| columns.iter().rposition(|&it| it as usize == wanted));
        let names = names.iter().map(|name| name.trim_matches(['"', ' ']).to_owned()).collect();
        (positions.iter().flatten().count() >= 2).then_some(Self { columns, positions, names, layout })
    }

    /// Whether it is no row of `last`, whose cluster and user may well be called `cluster` and `user`.
    fn may_follow(&self, last: &Self) -> bool {
        let mut names = self.names.iter().rev().skip_while(|name| name.is_empty());
        self.names == last.names || names.all(|name| !name.is_empty() && !starts_with_digit(name))
    }

    fn delimited(line: &str) -> Option<Self> {
        let rest = line.trim_start_matches([' ', '"']).trim_start_matches(is_in_word);
        let delimiter = rest[..rest.find(is_in_word)?].trim_matches([' ', '"']);
        let names = line.trim_end_matches(' ').split_terminator(Some(delimiter).filter(|it| !it.is_empty())?);
        let ends_each_line = line.trim_end_matches(' ').ends_with(delimiter);
        Self::new(names.collect(), Layout::Delimited { delimiter: delimiter.to_owned(), ends_each_line })
    }

    fn fixed(line: &str, rule: &str) -> Option<Self> {
        let mut start = 0;
        let field = |dashes: &str| {
            start += dashes.len() + 1;
            dashes.bytes().all(|it| it == b'-').then_some(start - dashes.len() - 1..start - 1)
        };
        let fields: Vec<_> = rule.trim_end().split(' ').map(field).collect::<Option<_>>()?;
        let names = fields.iter().map(|field| line.get(field.start..field.end.min(line.len())));
        Self::new(names.collect::<Option<_>>()?, Layout::Fixed(fields))
    }
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

pub(super) struct Row<'a> {
    pub(super) header: &'a Header,
    fields: Vec<Cow<'a, str>>,
    has_newline: bool,
}

/// A value that is needed has been cut to its column's width, as those of other rows will have been.
#[derive(Debug, thiserror::Error)]
#[error("{0} is cut short at `{1}`, because the columns have fixed widths")]
pub(super) struct CutValue(String, String);

impl Row<'_> {
    /// With its indentation. Empty if there is no such column.
    pub(super) fn raw(&self, column: Column) -> &str {
        self.header.positions[column as usize].map_or("", |position| &self.fields[position])
    }

    /// Reads a field that must be whole. An error names the column and the value.
    pub(super) fn read<'r, T>(
        &'r self,
        column: Column,
        parse: impl FnOnce(&'r str) -> Result<T>,
    ) -> Result<T> {
        let text = self.raw(column).trim_ascii();
        let name =
            || self.header.positions[column as usize].map(|position| self.header.names[position].clone());
        let shown = || text.chars().take(60).collect::<String>().escape_debug().to_string();
        if matches!(self.header.layout, Layout::Fixed(_)) && text.ends_with('+') {
            bail!(CutValue(name().unwrap_or_default(), shown()));
        }
        parse(text).with_context(|| format!("{} is `{}`", name().unwrap_or_default(), shown()))
    }

    /// Whether its last value counts, and the file may have broken off in that. A whole list of TRES has `node`.
    pub(super) fn may_be_cut(&self) -> bool {
        let last = self.header.columns[self.fields.len() - 1];
        let has_none = || self.raw(last).is_empty() && is_missing(self.raw(Column::Start).trim_ascii());
        let is_whole = last.is_tres() && (has_none() || self.raw(last).contains("node="));
        !self.has_newline && !is_whole && !last.is_text() && (last as usize) < Column::OtherText as usize
    }

    /// A name is bounded here, since each task of an array and each account below would repeat it.
    pub(super) fn text(&self, column: Column) -> Result<&str> {
        self.read(column, |text| {
            ensure!(text.len() <= MAX_NAME_BYTES, "longer than {MAX_NAME_BYTES} bytes");
            Ok(text)
        })
    }
}

pub(super) enum Item<'a> {
    Header(&'a Header),
    Row(Result<Row<'a>>),
}

/// Whether a later line can be a header too.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Headers {
    /// A command has printed it, so what looks like another is a part of a job's name.
    One,
    /// A file may be several dumps, one after another.
    Many,
}

/// Shows `visit` each header and row, with the number of its line.
pub(super) fn read(
    bytes: impl Read,
    headers: Headers,
    mut visit: impl FnMut(u64, Item<'_>) -> Result<()>,
) -> Result<()> {
    let (mut text, mut head) =
        (DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes), Vec::new());
    text.by_ref().take(BUFFER_BYTES as u64).read_to_end(&mut head)?;
    let newline = if head.contains(&b'\n') || !head.contains(&b'\r') { b'\n' } else { b'\r' };
    let mut lines = Lines::new(BufReader::with_capacity(BUFFER_BYTES, head.as_slice().chain(text)), newline)?;
    let (mut header, mut accounts, mut has_row) = (None::<Header>, HashSet::new(), false);
    while lines.advance()? {
        let (number, line) = (lines.number, String::from_utf8_lossy(&lines.line));
        let may_be_header = |current: &Header| {
            let first =
                line.trim_start_matches([' ', '"']).split(|it| !is_in_word(it)).next().unwrap_or_default();
            headers == Headers::Many
                && !starts_with_digit(first)
                && (Column::named(first) != Column::Other || first == current.names[0])
        };
        if header.as_ref().is_none_or(may_be_header) {
            let fixed = Header::fixed(&line, &String::from_utf8_lossy(&lines.next));
            let has_rule = fixed.is_some();
            let found = fixed.or_else(|| Header::delimited(&line));
            if let Some(found) =
                found.filter(|found| header.as_ref().is_none_or(|last| found.may_follow(last)))
            {
                ensure!(
                    found.columns.len() <= MAX_COLUMNS,
                    "line {number} has more than {MAX_COLUMNS} columns"
                );
                visit(number, Item::Header(header.insert(found)))?;
                if has_rule {
                    lines.advance()?;
                }
                has_row = false;
                continue;
            }
        }
        let Some(header) = &header else {
            ensure!(number < MAX_LINES_BEFORE_HEADER, NO_HEADER);
            continue;
        };
        let (delimiter, ends_each_line) = match &header.layout {
            _ if line.trim_matches([' ', '\t', ',', ';', '|']).is_empty() => continue,
            Layout::Delimited { delimiter, ends_each_line } => (&**delimiter, *ends_each_line),
            Layout::Fixed(ranges) => {
                let end = lines.line.len();
                let field = |it: &Range<usize>| {
                    String::from_utf8_lossy(&lines.line[it.start.min(end)..it.end.min(end)])
                };
                visit(
                    number,
                    Item::Row(Ok(Row {
                        header,
                        fields: ranges.iter().map(field).collect(),
                        has_newline: lines.has_newline[0],
                    })),
                )?;
                continue;
            }
        };
        let wanted = header.columns.len();
        let mut pieces = split(&line, delimiter, ends_each_line, wanted);
        let joined;
        let line = if pieces.len() < wanted {
            let is_torn = header.columns[0] == Column::JobId && starts_with_digit(&line) && pieces.len() > 2;
            let is_of_last = has_row && !is_torn && header.columns[wanted - 1].is_text();
            if is_of_last || (pieces.len() == 1 && header.columns[0].is_text()) {
                // A line of a name that ends the last row, or begins the next.
                continue;
            }
            joined = lines.with_short_ones(delimiter, wanted)?;
            pieces = split(&joined, delimiter, ends_each_line, wanted);
            &*joined
        } else {
            &*line
        };
        let fields = match pieces.len() {
            count if count < wanted => {
                Err(anyhow::anyhow!("it has {count} fields, and the header has {wanted}"))
            }
            count if count == wanted && !pieces.iter().any(|it| it.starts_with('"')) => Ok(pieces),
            _ => divide(header, delimiter, line, pieces, &mut accounts),
        };
        visit(
            number,
            Item::Row(fields.map(|fields| Row { header, fields, has_newline: lines.has_newline[0] })),
        )?;
        has_row = true;
    }
    ensure!(header.is_some(), NO_HEADER);
    Ok(())
}

const NO_HEADER: &str = "it has no header that names its columns";

fn split<'a>(line: &'a str, delimiter: &str, ends_each_line: bool, expected: usize) -> Vec<Cow<'a, str>> {
    let line = line.strip_suffix(delimiter).filter(|_| ends_each_line).unwrap_or(line);
    let (mut pieces, mut start) = (Vec::with_capacity(expected), 0);
    for at in memchr::memchr_iter(delimiter.as_bytes()[0], line.as_bytes()) {
        if at >= start && (delimiter.len() == 1 || line[at..].starts_with(delimiter)) {
            pieces.push(line[start..at].into());
            start = at + delimiter.len();
        }
    }
    pieces.push(line[start..].into());
    pieces
}

/// Makes fields of pieces that are too many, or quoted. `accounts` are those of the lines that were divided so before.
fn divide<'a>(
    header: &Header,
    delimiter: &str,
    line: &'a str,
    pieces: Vec<Cow<'a, str>>,
    accounts: &mut HashSet<String>,
) -> Result<Vec<Cow<'a, str>>> {
    if let Some(fields) = as_quoted(&pieces, delimiter).filter(|fields| fields.len() == header.columns.len())
    {
        return Ok(fields);
    } else if pieces.len() == header.columns.len() {
        return Ok(pieces);
    }
    let mut search = Division { header, delimiter, fields: Vec::new(), found: Vec::new(), trials: 0 };
    search.extend(line, &pieces);
    let (mut found, is_whole) = (search.found, search.trials < MAX_TRIALS);
    let field = |fields: &[Cow<'_, str>], column: Column| {
        header.positions[column as usize].map(|position| fields[position].to_string()).unwrap_or_default()
    };
    let has_run = |it: &[Cow<'_, str>]| {
        starts_with_digit(&field(it, Column::Start)) && field(it, Column::Start) != field(it, Column::End)
    };
    found.retain(|it| !(has_run(it) && field(it, Column::Partition).contains(',')));
    // A text that looks like the end of a list most likely is that.
    let doubts = |fields: &[Cow<'_, str>]| -> usize {
        let texts = header.columns.iter().zip(fields).filter(|(column, _)| column.is_text());
        texts.map(|(_, text)| text.matches('=').count() + usize::from(text.starts_with(delimiter))).sum()
    };
    let least = found.iter().map(|it| doubts(it)).min();
    found.retain(|it| Some(doubts(it)) == least);
    // Where two texts have traded pieces, nothing that counts differs.
    let counted =
        || header.columns.iter().map(|it| !it.is_text() && (*it as usize) < Column::OtherText as usize);
    found.dedup_by(|one, other| {
        counted().zip(one.iter().zip(&*other)).all(|(counts, (a, b))| !counts || a == b)
    });
    if found.len() > 1 {
        found.retain(|it| accounts.contains(&field(it, Column::Account)));
    }
    ensure!(
        is_whole && found.len() == 1,
        "it has {} fields, and the header has {}; a field holds the delimiter `{delimiter}`, and it is not clear which",
        pieces.len(),
        header.columns.len()
    );
    accounts.insert(field(&found[0], Column::Account));
    Ok(found.swap_remove(0))
}

/// As a spreadsheet saves a line.
fn as_quoted(pieces: &[Cow<'_, str>], delimiter: &str) -> Option<Vec<Cow<'static, str>>> {
    let &[byte] = delimiter.as_bytes() else { return None };
    let line = pieces.iter().any(|it| it.starts_with('"')).then(|| pieces.join(delimiter))?;
    let reader = csv::ReaderBuilder::new().delimiter(byte).has_headers(false).from_reader(line.as_bytes());
    Some(reader.into_records().next()?.ok()?.iter().map(|field| field.to_owned().into()).collect())
}

/// A search for the ways in which a line's pieces can make up its fields.
struct Division<'h, 'a> {
    header: &'h Header,
    delimiter: &'h str,
    fields: Vec<Cow<'a, str>>,
    found: Vec<Vec<Cow<'a, str>>>,
    trials: usize,
}

impl<'a> Division<'_, 'a> {
    /// `text` begins with the `pieces`. The fields are borrowed from it, since a line may be long and its ways many.
    fn extend(&mut self, text: &'a str, pieces: &[Cow<'a, str>]) {
        let (before, rest) = self.header.columns.split_at(self.fields.len());
        let Some((&column, after)) = rest.split_first() else {
            return self.found.extend(pieces.is_empty().then(|| self.fields.clone()));
        };
        let may_span = column.is_text() || (self.delimiter == "," && column.is_list());
        let longest = if may_span { pieces.len() - after.len() } else { 1 };
        // Two lists side by side are told apart by their order, since Slurm sorts each.
        let must_be_sorted =
            column.is_tres() && before.last().into_iter().chain(after.first()).any(|it| it.is_tres());
        for length in if after.is_empty() { longest } else { 1 }..=longest {
            self.trials += 1;
            if self.trials >= MAX_TRIALS {
                return;
            }
            let (own, others) = pieces.split_at(length);
            let next = own.iter().map(|piece| piece.len() + self.delimiter.len()).sum::<usize>();
            let field = &text[..next - self.delimiter.len()];
            if column.may_be(field) && (!must_be_sorted || own.is_sorted_by(|a, b| a < b)) {
                self.fields.push(field.into());
                self.extend(text.get(next..).unwrap_or_default(), others);
                self.fields.pop();
            }
        }
    }
}

/// Lines, with a look at the next one.
struct Lines<R> {
    text: R,
    newline: u8,
    number: u64,
    line: Vec<u8>,
    next: Vec<u8>,
    has_next: bool,
    /// Of the line and of the next.
    has_newline: [bool; 2],
}

impl<R: BufRead> Lines<R> {
    fn new(text: R, newline: u8) -> Result<Self> {
        let mut lines = Self {
            text,
            newline,
            number: 0,
            line: Vec::new(),
            next: Vec::new(),
            has_next: false,
            has_newline: [true; 2],
        };
        lines.read_next()?;
        Ok(lines)
    }

    fn advance(&mut self) -> Result<bool> {
        let has_line = self.has_next;
        std::mem::swap(&mut self.line, &mut self.next);
        self.number += 1;
        self.read_next()?;
        Ok(has_line)
    }

    fn read_next(&mut self) -> Result<()> {
        self.next.clear();
        let length = (&mut self.text).take(MAX_LINE_BYTES).read_until(self.newline, &mut self.next)? as u64;
        ensure!(length < MAX_LINE_BYTES, "line {} is longer than 1 MiB", self.number + 1);
        self.has_next = length > 0;
        self.has_newline = [self.has_newline[1], self.next.ends_with(&[self.newline])];
        while self.next.pop_if(|last| matches!(last, b'\n' | b'\r')).is_some() {}
        Ok(())
    }

    /// The line, and as many more as make up a row of `wanted` fields. One that is a row in itself is left.
    fn with_short_ones(&mut self, delimiter: &str, wanted: usize) -> Result<String> {
        let mut row = String::from_utf8_lossy(&self.line).into_owned();
        let mut fields = row.split(delimiter).count();
        while fields < wanted && self.has_next && (row.len() as u64) < MAX_LINE_BYTES {
            let next = String::from_utf8_lossy(&self.next);
            let more = next.split(delimiter).count();
            if more >= wanted {
                break;
            }
            row.extend(["\n", &next]);
            fields += more - 1;
            self.advance()?;
        }
        Ok(row)
    }
}
