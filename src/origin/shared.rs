//! Shares holds and learned rates through Redis, in the background. `docs/redis.md` has the forms.

use super::demand::seconds;
use super::holds::{Hold, MAX_HOLD};
use super::scope::Scope;
use super::table::{Origin, State, Table};
use crate::store::{RedisStore, Sharing, script};
use crate::telemetry;
use crate::util::{lock, unique_bits};
use redis::Script;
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
/// The holds of one origin that are told. Redis keeps no more.
const MAX_TOLD_HOLDS: usize = 256;
/// An idle origin repeats its holds this often, in seconds, in case Redis has lost them.
const REPEAT: f64 = 5.0;
/// A hold is heard a little later each time. Up to this many seconds longer, it is the same one.
const SAME_HOLD: f64 = 0.05;
/// A process keeps a hundredth of the rate, however long the others' queues are.
const MAX_PEER_WEIGHT: f64 = 99.0;
/// A process that sends less than this share of the requests has seen too few to measure the limit.
const MIN_TEACHING_SHARE: f64 = 1.0 / 9.0;

static EXCHANGE: LazyLock<Script> = LazyLock::new(|| script(include_str!("shared.lua")));

/// What has happened since the last exchange. An estimate includes any hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Update {
    #[default]
    None,
    Hold,
    Estimate,
    Clear,
}

/// One origin's part of a request to the script: the update, the version seen, the holds, the
/// lesson and the demand.
type Report = (&'static str, u64, String, String, usize);

/// One origin's part of the script's reply: its key, its holds, the lesson's version, the lesson,
/// and the demand of the other processes.
type Row = (String, String, u64, String, u64);

/// What one origin has told Redis and heard from it.
#[derive(Default)]
pub(super) struct Link {
    shared: Weak<Shared>,
    /// A clear goes out by itself, ahead of any update that came after it.
    is_cleared: bool,
    update: Update,
    /// The store's thread has yet to be woken for the update.
    is_urgent: bool,
    /// The version of the last lesson heard. Zero for an origin that was never shared.
    seen: u64,
    /// The waits that have been heard. One that an acceptance here has overturned is not heard again.
    heard: Vec<(Scope, f64)>,
    /// The rate in the last lesson told, which is no news when it comes back.
    told_rate: f64,
    reported_at: f64,
    /// The requests that others believe to be waiting or in flight here.
    reported_demand: usize,
    is_watched: bool,
}

impl Link {
    pub(super) fn join(&mut self, key: &str, shared: &Arc<Shared>) {
        shared.task.start();
        // A channel's number means nothing in another process.
        if !key.starts_with("channel-") {
            (self.shared, self.is_watched) = (Arc::downgrade(shared), false);
        }
    }

    pub(super) fn tell(&mut self, update: Update) {
        if update == Update::Clear {
            self.update = Update::None;
        }
        self.retell(update);
        self.is_urgent = true;
    }

    /// Also puts back an update that did not reach Redis.
    fn retell(&mut self, update: Update) {
        match update {
            Update::Clear => self.is_cleared = true,
            _ => self.update = self.update.max(update),
        }
    }

    fn has_update(&self) -> bool {
        self.is_cleared || self.update != Update::None
    }
}

/// The requests that wait or are in flight.
fn demand(state: &State) -> usize {
    state.queue.len() + state.record.in_flight as usize
}

/// Those that the server has named to this process. Echoing others' would lengthen each by a round
/// trip, again and again.
fn own_holds(state: &State, now: f64) -> impl Iterator<Item = (Scope, f64)> {
    let holds = state.record.holds.active(now).filter(|(_, hold)| hold.is_own);
    let wider = state
        .record
        .outages
        .iter()
        .filter(move |it| it.is_own() && it.is_confirmed() && it.named_until > now);
    // Others would take the whole origin for a hold that no probe can lift, so it goes in halves.
    let told = |scope: Scope| match scope.shared() {
        Scope::ORIGIN => ["*/*/0", "*/*/1"].map(Scope::decode),
        _ => [Some(scope), None],
    };
    let wider =
        wider.flat_map(move |it| told(it.scope).into_iter().flatten().zip([it.named_until; 2]));
    wider.chain(holds.map(|(scope, hold)| (scope, hold.until))).take(MAX_TOLD_HOLDS)
}

/// Whether there is anything to tell, now or later. A healthy origin has nothing.
fn needs_watch(state: &State, now: f64) -> bool {
    let shares_rate = state.link.seen > 0 && !state.record.pace.is_open();
    state.link.has_update()
        || shares_rate && demand(state) + state.link.reported_demand > 0
        || own_holds(state, now).next().is_some()
}

/// That an origin has something to tell. It is sent once the origin's lock is released.
pub(super) struct News {
    shared: Arc<Shared>,
    is_new: bool,
    is_urgent: bool,
}

#[inline]
pub(super) fn news(state: &mut State, now: f64) -> Option<News> {
    let shared = state.link.shared.upgrade()?;
    let is_new = !state.link.is_watched && needs_watch(state, now);
    state.link.is_watched |= is_new;
    Some(News { shared, is_new, is_urgent: std::mem::take(&mut state.link.is_urgent) })
}

impl News {
    pub(super) fn send(self, origin: &Origin) {
        if self.is_new {
            lock(&self.shared.exchange.watched).extend(origin.this.upgrade());
        }
        if self.is_urgent {
            self.shared.task.wake();
        }
    }
}

fn report(state: &mut State, now: f64) -> Option<(Update, Report)> {
    let (demand, link) = (demand(state), &mut state.link);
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
    let holds = own_holds(state, now).map(written).collect::<Vec<_>>().join(" ");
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
        let own =
            Vec::from_iter(own_holds(state, now).map(|(scope, until)| (scope.shared(), until)));
        let (own_demand, State { record, link, .. }) = (demand(state), &mut *state);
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
pub(super) struct Shared {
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

impl Shared {
    pub(super) fn new(store: &RedisStore, table: &Arc<Table>) -> Arc<Self> {
        let (table, process) = (Arc::downgrade(table), format!("{:016x}", unique_bits() as u64));
        let exchange =
            Arc::new(Exchange { table, process, cursor: 0.into(), watched: Mutex::default() });
        let own = exchange.clone();
        let round = move |store| {
            let exchange = own.clone();
            async move { exchange.round(&store).await.is_some() }
        };
        Arc::new(Self { task: Sharing::new(store, INTERVAL, round), exchange })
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
                state.link.is_watched = needs_watch(state, now);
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
