//! Joins the files of a sweep's shards into the file that one machine would have written.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};

use pineforge_base::error::{Error, Result, invalid};
use pineforge_base::files::write_atomically;
use pineforge_base::task::Task;
use pineforge_runtime::sort::CompactSort;

use super::manifest::SUFFIX;
use super::writer::lock;
use super::{Manifest, refused, rows};
use crate::sweep::{Criteria, Metric, Shard, Standings, SweepResult};

const MAX_NAMES_LISTED: usize = 50;

/// All the shards of one sweep.
pub struct ShardFiles {
    /// Each shard's file and manifest, by shard number.
    files: Vec<(PathBuf, Manifest)>,
    /// The manifest of the merged sweep.
    whole: Manifest,
}

impl ShardFiles {
    /// Reads and checks the shards' manifests. Manifests among `paths` are skipped, since a wildcard easily matches
    /// them.
    pub fn open(paths: &[PathBuf], task: &Task) -> Result<Self> {
        let paths = paths.iter().filter(|path| !path.to_string_lossy().ends_with(SUFFIX));
        let read = |path: &PathBuf| {
            fs::metadata(path).map_err(|error| Error::unreadable(path, error))?;
            task.reads(path).and(task.reads(&Manifest::path(path)))?;
            Ok((path.clone(), Manifest::read(path)?))
        };
        let mut files = paths.map(read).collect::<Result<Vec<_>>>()?;
        files.compact_sort_by_key(|(_, manifest)| manifest.shard.number);
        let (first, mut whole) =
            files.first().cloned().ok_or_else(|| invalid("merge", "name the shards' CSV files"))?;
        for (path, manifest) in &files {
            let count =
                (manifest.shard.count != whole.shard.count).then(|| "a different number of shards".into());
            if let Some(difference) = manifest.difference(&whole).or(count) {
                let (path, first) = (path.display(), first.display());
                return Err(refused(format!(
                    "cannot merge {path} with {first}: it was made with {difference}"
                )));
            }
            whole.market_sha256.extend(manifest.market_sha256.clone());
            // The merged file has only the columns that every shard has, and the ranking of a shard with the
            // fewest.
            let columns = whole.plan.metrics().count();
            whole.plan.has_account &= manifest.plan.has_account;
            whole.plan.has_equity_metrics &= manifest.plan.has_equity_metrics;
            if whole.plan.metrics().count() < columns {
                (whole.rank, whole.conditions) = (manifest.rank.clone(), manifest.conditions.clone());
            }
        }
        check_all_shards_complete(&files, whole.shard.count)?;
        whole.shard = Shard::WHOLE;
        let release_warnings = files.iter().filter_map(|(_, manifest)| whole.release_warning(manifest));
        whole.findings = release_warnings
            .chain(files.iter().flat_map(|(_, manifest)| manifest.findings.iter().cloned()))
            .collect();
        Ok(Self { files, whole })
    }

    /// Ranks the rows as the sweep did, unless `rank` or `conditions` say otherwise.
    pub fn merge(
        &self,
        rank: Option<&str>,
        conditions: &[String],
        top: usize,
        out: Option<&Path>,
    ) -> Result<Standings> {
        let Manifest { plan, arguments, .. } = &self.whole;
        let conditions = if conditions.is_empty() { &self.whole.conditions } else { conditions };
        let criteria = Criteria::parse(&plan.space, rank.unwrap_or(&self.whole.rank), conditions)?;
        plan.check_columns(&criteria)?;
        let rows = plan.count_rows(Shard::WHOLE, &Task::default())?;
        let mut standings = Standings::new(plan.clone(), Shard::WHOLE, rows, criteria, top);
        (standings.arguments, standings.sweep_findings) = (arguments.clone(), self.whole.findings.clone());
        let Some(out) = out else {
            return self.read_rows_into(&mut standings, &mut |_| Ok(())).map(|()| standings);
        };
        let _lock = out.exists().then(|| lock(out)).transpose()?;
        let (mut copied, mut line, metrics) = (Ok(()), Vec::new(), Vec::from_iter(plan.metrics()));
        let written = write_atomically(out, |file: &mut dyn Write| {
            file.write_all(&rows::header(plan))?;
            copied = self.read_rows_into(&mut standings, &mut |row| {
                line.clear();
                rows::push_row(&mut line, plan, &metrics, row);
                file.write_all(&line).map_err(|error| Error::unwritable(out, error))
            });
            copied.clone().map_err(io::Error::other)
        });
        copied.and(written)?;
        let mut whole = self.whole.clone();
        whole.record_outcome(&standings);
        whole.write(out).map(|()| standings)
    }

    /// Calls `on_row` with every row, in order.
    pub fn for_each_row(&self, on_row: &mut dyn FnMut(&SweepResult)) -> Result<()> {
        self.files.iter().try_for_each(|(path, manifest)| {
            let file = File::open(path).map_err(|error| Error::unreadable(path, error))?;
            let mut pass_on = |row| {
                on_row(&row);
                Ok(())
            };
            rows::read(path, BufReader::new(file), manifest, &mut pass_on).map(drop)
        })
    }

    fn read_rows_into(
        &self,
        standings: &mut Standings,
        on_row: &mut dyn FnMut(&SweepResult) -> Result<()>,
    ) -> Result<()> {
        for (path, manifest) in &self.files {
            let file = File::open(path).map_err(|error| Error::unreadable(path, error))?;
            let (before, expected) =
                (standings.done(), manifest.plan.count_rows(manifest.shard, &Task::default())?);
            rows::read(path, BufReader::new(file), manifest, &mut |row| {
                on_row(&row).map(|()| standings.add(row))
            })?;
            let row_count = standings.done() - before;
            if row_count < expected {
                let (shard, path) = (manifest.shard, path.display());
                return Err(incomplete(format!(
                    "shard {shard} in {path} has {row_count} of its {expected} rows"
                )));
            }
        }
        standings.rank();
        self.restore_leader_details(standings);
        Ok(())
    }

    /// Restores the extra metrics and the conclusion that the shards' manifests hold for the leaders.
    fn restore_leader_details(&self, standings: &mut Standings) {
        let manifests = || self.files.iter().map(|(_, manifest)| manifest);
        let shown: HashMap<_, _> =
            manifests().flat_map(|manifest| &manifest.shown).map(|(index, more)| (index, more)).collect();
        for leader in &mut standings.leaders {
            for (name, &value) in shown.get(&leader.combination.index).copied().into_iter().flatten() {
                Metric::find(name).into_iter().for_each(|metric| leader.figures.set(metric, value));
            }
        }
        let best = standings.leaders.first().map(|best| best.combination.index);
        standings.conclusion = manifests()
            .flat_map(|manifest| &manifest.conclusion)
            .find(|conclusion| Some(conclusion.index) == best)
            .cloned();
    }
}

fn check_all_shards_complete(files: &[(PathBuf, Manifest)], count: u32) -> Result<()> {
    if let Some(pair) = files.windows(2).find(|pair| pair[0].1.shard == pair[1].1.shard) {
        let (one, other, shard) = (pair[0].0.display(), pair[1].0.display(), pair[0].1.shard);
        return Err(refused(format!("{one} and {other} both hold shard {shard}")));
    }
    let fault = |number| match files.binary_search_by_key(&number, |(_, manifest)| manifest.shard.number) {
        Ok(at) if files[at].1.complete => None,
        Ok(at) => Some(format!("shard {number}/{count} in {} is not finished", files[at].0.display())),
        Err(_) => Some(format!("shard {number}/{count} is missing")),
    };
    let mut faults: Vec<_> = (1..=count).filter_map(fault).take(MAX_NAMES_LISTED).collect();
    let all = count as usize - files.iter().filter(|(_, manifest)| manifest.complete).count();
    faults.extend((all > MAX_NAMES_LISTED).then(|| format!("and {} more", all - MAX_NAMES_LISTED)));
    if faults.is_empty() { Ok(()) } else { Err(incomplete(faults.join(", "))) }
}

fn incomplete(faults: String) -> Error {
    refused(format!("cannot merge: {faults}")).hint("run each of those with its --shard and --resume")
}
