//! Shares holds and learned rates through Redis, in the background. `docs/redis.md` has the forms.

use super::demand::seconds;
use super::holds::{Hold, MAX_HOLD};
use super::link::{Courier, Update, demand, own_holds};
use super::scope::Scope;
use super::table::{Origin, State, Table};
use crate::store::{RedisStore, Sharing, script};
use crate::telemetry;
use crate::util::{lock, unique_bits};
use redis::Script;
use std::any::Any;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, Weak};
use std::time::Duration;

/// How soon a process hears of another's hold.
const INTERVAL: Duration = Duration::from_millis(100);
/// How long Redis keeps an origin's state after its last use.
const MEMORY_MILLISECONDS: u64 = 600_000;
/// Origins in one call, so that no script keeps Redis busy for long.
const BATCH: usize = 256;
/// Pages of changes in one round. Redis keeps fewer than this.
const MAX_PAGES: usize = 512;
/// An idle origin repeats its holds this often, in seconds, in case Redis has lost them.
const REPEAT: f64 = 5.0;
/// A hold is heard a little later each time. Up to this many seconds longer, it is the same one.
const SAME_HOLD: f64 = 0.05;
/// A process keeps a hundredth of the rate, however long the others' queues are.
const MAX_PEER_WEIGHT: f64 = 99.0;
/// A process that sends less than this share of the requests has seen too few to measure the limit.
const MIN_TEACHING_SHARE: f64 = 1.0 / 9.0;

static EXCHANGE: LazyLock<Script> = LazyLock::new(|| script(include_str!("shared.lua")));

/// One origin's part of a request to the script: the update, the version seen, the holds, the
/// lesson and the demand.
type Report = (&'static str, u64, String, String, usize);

/// One origin's part of the script's reply: its key, its holds, the lesson's version, the lesson,
/// and the demand of the other processes.
type Row = (String, String, u64, String, u64);

fn report(state: &mut State, now: f64) -> Option<(Update, Report)> {
    let (demand, link) = (demand(&state.record, &state.queue), &mut state.link);
    if demand + link.reported_demand == 0 && !link.has_update() && now - link.reported_at < REPEAT {
        return None;
    }
    (link.reported_at, link.reported_demand) = (now, demand);
    let seen = link.seen;
    if std::mem::take(&mut link.is_cleared) {
        return Some((Update::Clear, ("clear", seen, String::new(), String::new(), demand)));
    }
    let (pace, mut update) = (&state.record.pace, std::mem::take(&mut link.update));
    if 1.0 / (1.0 + pace.peer_weight) < MIN_TEACHING_SHARE {
        update = update.min(Update::Hold);
    }
    let written = |(scope, until): (Scope, f64)| {
        format!("{}={}", scope.encode(), ((until - now) * 1000.0).ceil())
    };
    let holds = own_holds(&state.record, now).map(written).collect::<Vec<_>>().join(" ");
    // An empty lesson stands for a clear, so a hold with no rate comes with a dash.
    let lesson = match pace.lesson() {
        Some((scope, rate, plateau)) => {
            format!("{rate} {} {}", plateau.unwrap_or(-1.0), scope.encode())
        }
        None if holds.is_empty() => return None,
        None => "-".into(),
    };
    if update == Update::Estimate || seen == 0 {
        state.link.told_rate = pace.lesson().map_or(0.0, |(_, rate, _)| rate);
    }
    Some((update, (["none", "hold", "lesson"][update as usize], seen, holds, lesson, demand)))
}

/// `RATE PLATEAU SCOPE`. Stored lessons may have two more numbers, and no scope.
fn read_lesson(text: &str) -> Option<(Scope, f64, Option<f64>)> {
    let mut words = text.split(' ');
    let mut number = || words.next()?.parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0);
    let (rate, plateau) = (number()?, number());
    let scope = words.find(|word| word.contains('/')).map_or(Some(Scope::ORIGIN), Scope::decode)?;
    Some((scope, rate, plateau))
}

fn read_holds(text: &str) -> impl Iterator<Item = (Scope, f64)> {
    text.split(' ').filter_map(|word| {
        let (scope, left) = word.split_once('=')?;
        Some((Scope::decode(scope)?, (left.parse::<u64>().ok()? as f64 / 1000.0).min(MAX_HOLD)))
    })
}

fn hear(origin: &Origin, (_, holds, version, lesson, others_demand): &Row) {
    let (mut new_holds, mut cut) = (Vec::new(), None);
    origin.update(|state, now| {
        if state.link.is_cleared {
            return;
        }
        let own = Vec::from_iter(
            own_holds(&state.record, now).map(|(scope, until)| (scope.shared(), until)),
        );
        let (own_demand, State { record, link, .. }) =
            (demand(&state.record, &state.queue), &mut *state);
        // What we have yet to tell is newer than anything in this reply.
        let is_new = *version != link.seen && link.update < Update::Estimate;
        if is_new && lesson.is_empty() && !link.has_update() {
            record.forget();
            link.heard.clear();
        }
        let widened = |scope| if record.is_exact { Scope::ORIGIN } else { scope };
        let lesson =
            read_lesson(lesson).map(|(scope, rate, plateau)| (widened(scope), rate, plateau));
        link.heard.retain(|(_, until)| *until > now);
        for (scope, left) in
            read_holds(holds).map(|(scope, left)| (widened(scope), left)).collect::<Vec<_>>()
        {
            let until = now + left;
            if own.iter().chain(&link.heard).any(|it| it.0 == scope && it.1 + SAME_HOLD >= until) {
                continue;
            }
            link.heard.retain(|it| it.0 != scope);
            link.heard.push((scope, until));
            new_holds.push((scope, left));
            if scope.is_one_url() || scope == Scope::ORIGIN {
                record.holds.insert(scope, Hold { until, is_own: false }, now);
            } else {
                record.outages.adopt(scope, until, now);
            }
        }
        let rate_before = record.pace.rate();
        if let Some((scope, rate, plateau)) = lesson.filter(|it| is_new && it.1 != link.told_rate) {
            record.pace.adopt(scope, rate, plateau, now);
            cut = Some((scope, record.pace.rate())).filter(|cut| cut.1 < rate_before);
        }
        if is_new {
            link.seen = *version;
        }
        record.pace.peer_weight =
            (*others_demand as f64 / own_demand.max(1) as f64).min(MAX_PEER_WEIGHT);
        state.skip_cut();
        if !new_holds.is_empty() {
            state.wake_the_refused(now);
        }
    });
    // A burst of rejections is logged once, and not for each of its URLs.
    if let Some((scope, wait)) = new_holds.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)) {
        telemetry::holding(&origin.name(), scope.label(), "shared", seconds(wait));
    }
    if let Some((scope, rate)) = cut {
        telemetry::rate_cut(&origin.name(), scope.label(), "shared", rate);
    }
}

/// Held by the table. When that is dropped, a last round runs.
struct Shared {
    task: Sharing,
    exchange: Arc<Exchange>,
}

struct Exchange {
    table: Weak<Table>,
    process: String,
    /// The latest change that we have heard of.
    cursor: AtomicU64,
    /// The origins that have something to tell.
    watched: Mutex<Vec<Arc<Origin>>>,
}

impl Courier for Shared {
    fn start(&self) {
        self.task.start();
    }

    fn watch(&self, origin: Arc<dyn Any + Send + Sync>) {
        lock(&self.exchange.watched).extend(origin.downcast());
    }

    fn wake(&self) {
        self.task.wake();
    }
}

impl Table {
    /// Shares the records through this store from now on.
    pub(crate) fn share(self: &Arc<Self>, store: &RedisStore) {
        let (table, process) = (Arc::downgrade(self), format!("{:016x}", unique_bits() as u64));
        let exchange =
            Arc::new(Exchange { table, process, cursor: 0.into(), watched: Mutex::default() });
        let own = exchange.clone();
        let round = move |store| {
            let exchange = own.clone();
            async move { exchange.round(&store).await.is_some() }
        };
        self.set_courier(Arc::new(Shared { task: Sharing::new(store, INTERVAL, round), exchange }));
    }
}

impl Exchange {
    async fn round(&self, store: &RedisStore) -> Option<()> {
        let mut unsent = self.reports();
        for _ in 0..MAX_PAGES {
            let kept = unsent.0.len().saturating_sub(BATCH);
            let mut call = EXCHANGE.prepare_invoke();
            call.key(store.key(&["throttle", "changes"]));
            call.arg((&self.process, self.cursor.load(Relaxed), MEMORY_MILLISECONDS));
            for (origin, _, report) in &unsent.0[kept..] {
                call.key(store.key(&["throttle", "state", &origin.key]));
                call.key(store.key(&["throttle", "members", &origin.key]));
                call.arg(&*origin.key).arg(report);
            }
            let (cursor, has_more, rows): (u64, bool, Vec<Row>) = store.run(&call).await?;
            unsent.0.truncate(kept);
            self.cursor.store(cursor, Relaxed);
            if let Some(table) = self.table.upgrade() {
                rows.iter().for_each(|row| hear(&table.named(&row.0), row));
            }
            if kept == 0 && !has_more {
                break;
            }
        }
        Some(())
    }

    fn reports(&self) -> UnsentReports {
        let mut reports = Vec::new();
        lock(&self.watched).retain(|origin| {
            origin.read(|state, now| {
                state.link.is_watched = state.link.needs_watch(&state.record, &state.queue, now);
                let report = state.link.is_watched.then(|| report(state, now)).flatten();
                reports.extend(report.map(|(update, report)| (origin.clone(), update, report)));
                state.link.is_watched
            })
        });
        UnsentReports(reports)
    }
}

/// Dropping them keeps their updates for the next round.
struct UnsentReports(Vec<(Arc<Origin>, Update, Report)>);

impl Drop for UnsentReports {
    fn drop(&mut self) {
        for (origin, update, _) in &self.0 {
            origin.read(|state, _| state.link.retell(*update));
        }
    }
}
