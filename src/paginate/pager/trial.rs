//! Chooses a strategy by asking for the second page in each way that the first suggests.

use super::Pager;
use super::probe::is_passing;
use crate::paginate::checkpoint::Position;
use crate::paginate::detect::{Basis, Effort, Guess, guesses};
use crate::paginate::doubles::identity;
use crate::paginate::next::{Next, Onward, Source, Strategy};
use crate::paginate::pointer::child;
use crate::paginate::signs::{Clues, End, Ending, Signs};
use crate::paginate::{
    CompletenessCheck, Error, ErrorKind, Layout, PageView, ParamLocation, failure,
};
use std::collections::HashSet;

const MAX_NAMED: usize = 8;
/// A list that shows nothing but one of these lengths has more likely been cut than not.
const USUAL_SIZES: [u64; 10] = [10, 20, 25, 30, 50, 100, 200, 250, 500, 1000];

/// What came of a guess, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Finding {
    /// Other items, or a further lead.
    GoesOn,
    /// Some items of the first page, but not its start.
    Overlaps,
    Empty,
    /// The first page again, a page from somewhere else, or a refusal.
    Fails,
    /// An error that may have another cause.
    Breaks,
}

struct Trial {
    guess: Guess,
    finding: Finding,
    position: Option<Position>,
    /// Kept only where the guess may be taken.
    page: Option<PageView>,
}

impl Pager {
    /// Sets the strategy, unless the list has one page. If none fits, the page will lead to an error.
    pub(super) async fn choose(&mut self, page: &PageView, signs: &Signs) -> Result<(), Error> {
        let doubt = self.doubt(page, signs)?;
        if self.settle(page, signs, doubt).await? || !self.reveals_more(page).await? {
            return Ok(());
        }
        let doubt = "the list seems to go on: other parameters have brought other items";
        self.settle(page, signs, Some(doubt.into())).await.map(drop)
    }

    /// False if nothing shows either that the list goes on or that it ends.
    async fn settle(
        &mut self,
        page: &PageView,
        signs: &Signs,
        doubt: Option<String>,
    ) -> Result<bool, Error> {
        let (given, clues) = (self.settings.next.clone(), Clues::of_first(page));
        let has_echo = clues.page_number.is_some() || clues.offset.is_some();
        let has_ended = clues.says_end || clues.has_blank_lead || page.count == 0;
        let seems_whole = clues.is_counted_out || clues.has_room;
        let is_usual = USUAL_SIZES.contains(&page.count);
        let effort = match doubt {
            _ if page.number() > 1 || page.count == 0 => Effort::None,
            Some(_) => Effort::All,
            None if clues.says_end || !self.rereads => Effort::None,
            // An API may page in two ways, and fill in only the one that it was asked in.
            None if has_ended && has_echo && !seems_whole => Effort::Commonest,
            None if has_ended => Effort::None,
            None if has_echo && seems_whole => Effort::Commonest,
            None if has_echo || clues.is_full && !seems_whole => Effort::All,
            // A total may count just this page.
            None if clues.is_counted_out && is_usual => Effort::Commonest,
            None if page.count == 1 || clues.is_counted_out => Effort::None,
            None if is_usual => Effort::All,
            None => Effort::Commonest,
        };
        let mut guesses = guesses(page, &clues, effort);
        // A cursor on the last page is there to poll with.
        guesses.retain(|it| !clues.says_end || doubt.is_some() || it.basis <= Basis::Link);
        let trials = self.try_all(guesses, page, signs, &clues, &given).await;
        (self.settings.next, self.first_number) = (given.clone(), None);
        let mut trials = trials?;

        let going_on: Vec<_> = trials.iter().filter(|it| it.finding == Finding::GoesOn).collect();
        let first_item = |trial: &Trial| trial.page.as_ref()?.all_items().next().map(identity);
        if going_on.windows(2).any(|pair| first_item(pair[0]) != first_item(pair[1])) {
            let problem = "the page leads on in several ways, to different items";
            return Err(naming(ErrorKind::Next, problem, &going_on, page));
        }
        // A server that takes any parameter for a filter answers every guess with no items.
        let count = |finding| trials.iter().filter(|trial| trial.finding == finding).count();
        let tells_apart = count(Finding::Fails) > count(Finding::Empty);
        let has_found_end = tells_apart && count(Finding::Empty) > 0;
        let is_fit = |trial: &Trial| match (trial.finding, trial.guess.basis) {
            // The usual checks refuse the doubles, or a key drops them.
            (Finding::GoesOn | Finding::Overlaps, _) | (_, Basis::NextPage | Basis::Link) => true,
            (Finding::Empty, Basis::Token | Basis::BareToken) => {
                tells_apart
                    || clues.is_counted_out
                    || matches!(given.strategy, Strategy::Detect(Some(_)))
            }
            (Finding::Empty, Basis::Echo) => tells_apart && doubt.is_none(),
            _ => false,
        };
        let fit = (0..trials.len()).filter(|&index| is_fit(&trials[index]));
        if let Some(index) = fit.min_by_key(|&index| trials[index].finding) {
            let Trial { guess, position, page, .. } = trials.swap_remove(index);
            self.ahead = position.zip(page.map(|page| page.document));
            self.adopt(&guess.layout, &given)?;
            let items = self.at.layout.take().and_then(|layout| layout.items);
            self.at.layout = Some(Layout { items, ..guess.layout });
            self.at.request = Some(self.settings.fingerprint());
            return Ok(true);
        }

        let open = match effort == Effort::All {
            true if has_echo => {
                Some("the page says where it is in its list, but not whether the list ends there")
            }
            true if clues.is_full && !has_found_end => {
                Some("the page is as full as its limit allows")
            }
            _ => None,
        };
        let problem = doubt.as_deref().or(open);
        self.dead_end = problem.filter(|_| self.settings.checks()).map(|problem| {
            let problem = format!("{problem}, and no way to a second page was found");
            let grounded: Vec<_> =
                trials.iter().filter(|it| it.guess.basis != Basis::Nothing).collect();
            naming(ErrorKind::Incomplete, &problem, &grounded, page)
        });
        Ok(problem.is_some() || effort == Effort::None || has_ended || seems_whole)
    }

    /// Why this may not be the only page.
    fn doubt(&self, page: &PageView, signs: &Signs) -> Result<Option<String>, Error> {
        let reached = (!self.settings.begins_midway()).then(|| page.items_so_far());
        let (check, how) = (CompletenessCheck::Strict, End::Plain);
        let ending = Ending { check, how, reached, stated: None, promise: None };
        let stated = self.settings.total.as_ref().map(|it| it.read(&page.document)).transpose()?;
        let sign = match (stated.flatten(), &self.settings.total) {
            (Some(all), Some(total)) => {
                (all > page.items_so_far()).then(|| format!("the total in {total} is {all}"))
            }
            _ => signs.objection(page, &ending).map(|objection| objection.problem),
        };
        Ok(sign.map(|sign| format!("the list seems to go on: {sign}")))
    }

    /// Stops at the first guess that works, once other fields of its rank have had their turn.
    async fn try_all(
        &mut self,
        guesses: Vec<Guess>,
        first: &PageView,
        signs: &Signs,
        clues: &Clues,
        given: &Next,
    ) -> Result<Vec<Trial>, Error> {
        let (mut trials, mut trouble) = (Vec::<Trial>::new(), None);
        for mut guess in guesses {
            let is_settled = |trial: &Trial| match trial.finding {
                Finding::GoesOn => {
                    trial.guess.basis != guess.basis || trial.guess.field == guess.field
                }
                // A link that may not be followed is for the user to allow.
                Finding::Fails => trial.position.is_none(),
                // The parameter that the name suggests has given what the count foretold.
                Finding::Empty if clues.is_counted_out => true,
                Finding::Overlaps if trial.guess.basis == Basis::Echo => true,
                _ => trial.guess.basis == Basis::Link && guess.basis != Basis::Link,
            };
            if trials.iter().any(is_settled) || !self.complete(&mut guess.layout, clues, given) {
                continue;
            }
            // An offset of 1 too many would skip an item, so the 0 must have been too few.
            let before = trials.last().filter(|it| it.guess.layout.param == guess.layout.param);
            // A page of one item can only overlap in full.
            let overlap = if first.count == 1 { Finding::Fails } else { Finding::Overlaps };
            let was_too_few = before.is_some_and(|trial| trial.finding == overlap);
            let is_echoed =
                guess.basis == Basis::Echo && clues.offset.as_ref().is_some_and(|it| it.1 == 1);
            if guess.layout.strategy() == Some("offset")
                && guess.layout.start == Some(1)
                && !(was_too_few || is_echoed && before.is_none())
            {
                continue;
            }
            self.adopt(&guess.layout, given)?;
            if self.settings.overrides_own_value()
                && matches!(given.strategy, Strategy::Detect(None))
            {
                continue;
            }
            guess.layout.start = guess.layout.start.filter(|_| self.settings.own_value().is_none());
            let position = match self.onward(first, &Position::First, signs) {
                Ok(Onward::To(position)) => position,
                Err(error) if error.kind() == ErrorKind::OtherOrigin => {
                    trials.push(Trial {
                        guess,
                        finding: Finding::Fails,
                        position: None,
                        page: None,
                    });
                    continue;
                }
                _ => continue,
            };
            if trials.iter().any(|trial| trial.position.as_ref() == Some(&position)) {
                continue;
            }
            let (mut finding, page) = match self.read(&position).await {
                Ok(page) => (self.judge(&page, &position, guess.basis, first, clues), Some(page)),
                Err(error) if refuses(&error) => (Finding::Fails, None),
                Err(error) if guess.basis <= Basis::Link || is_passing(&error) => {
                    return Err(error);
                }
                Err(error) => {
                    // The first page shows whether it is the guess or, say, a token that has expired.
                    if trouble.is_none() {
                        self.read(&Position::First).await?;
                    }
                    trouble.get_or_insert(error);
                    (Finding::Breaks, None)
                }
            };
            let is_lucky = guess.basis == Basis::Nothing && finding < Finding::Empty;
            if is_lucky && self.is_illusion(first).await? {
                finding = Finding::Fails;
            }
            let may_be_taken = finding == Finding::GoesOn
                || finding < Finding::Fails && trials.iter().all(|it| it.finding != finding);
            let page = page.filter(|_| may_be_taken);
            trials.push(Trial { guess, finding, position: Some(position), page });
        }
        // A signed URL breaks with any parameter. If only some guesses break, one may be the way on.
        let has = |test: fn(Finding) -> bool| trials.iter().any(|trial| test(trial.finding));
        match trouble {
            Some(error) if has(|it| it != Finding::Breaks) && !has(|it| it == Finding::GoesOn) => {
                Err(error)
            }
            _ => Ok(trials),
        }
    }

    /// Fits a guess to what the user has said, if it can be.
    fn complete(&self, layout: &mut Layout, clues: &Clues, given: &Next) -> bool {
        layout.flag = clues.flag.clone().filter(|_| given.flag.is_none());
        let in_body =
            given.location.is_none_or(|it| it == ParamLocation::Body) && !layout.in_header;
        let has_variables = |text| matches!(child(text, "variables"), Ok(Some(_)));
        let is_graphql = self.settings.body.as_ref().is_some_and(|body| has_variables(&body.text));
        match (&given.strategy, &mut layout.param) {
            (Strategy::Detect(Some(name)), Some(param)) => param.clone_from(name),
            (Strategy::Detect(Some(_)), None) => return false,
            (_, Some(param)) if is_graphql && in_body => param.insert_str(0, "/variables/"),
            _ => {}
        }
        layout.next(given).is_ok()
    }

    fn adopt(&mut self, layout: &Layout, given: &Next) -> Result<(), Error> {
        self.settings.next = layout.next(given)?;
        self.first_number = self.settings.first_number().ok().flatten().or(layout.start);
        Ok(())
    }

    fn judge(
        &self,
        page: &PageView,
        at: &Position,
        basis: Basis,
        first: &PageView,
        before: &Clues,
    ) -> Finding {
        let (clues, sent) = (Clues::of(page), at.value().and_then(|value| value.parse().ok()));
        // The page says that it is further on than the second, and not just what it was asked.
        let skips = |this: Option<(String, u64)>, first: &Option<(String, u64)>, step| {
            this.zip(first.as_ref()).is_some_and(|(this, first)| {
                this.1.saturating_sub(first.1) > step && Some(this.1) != sent
            })
        };
        let is_offset = matches!(self.settings.next.source(), Some(Source::Offset));
        if skips(clues.page_number, &before.page_number, 1)
            || is_offset && skips(clues.offset, &before.offset, first.count)
            || failure::check(page, &mut self.at.trail.clone()).is_err()
        {
            return Finding::Fails;
        }
        if page.count == 0 {
            // A filter that matches nothing may have a cursor of its own.
            let is_believed = first.count == 0 || basis <= Basis::Link;
            return match self.onward(page, at, &Signs::of(page)) {
                Ok(Onward::To(next)) if next != *at && is_believed => Finding::GoesOn,
                Ok(Onward::To(_)) if first.count == 0 && !before.is_counted_out => Finding::Fails,
                _ => Finding::Empty,
            };
        }
        let known: HashSet<_> = first.all_items().map(identity).collect();
        let shared: Vec<_> =
            page.all_items().map(identity).filter(|it| known.contains(it)).collect();
        let has_start = first.all_items().next().is_some_and(|it| shared.contains(&identity(it)));
        match shared.len() as u64 {
            0 => Finding::GoesOn,
            // Items may have been added since.
            count if has_start && count * 2 > page.count.min(first.count) => Finding::Fails,
            // Some APIs send everything unless they are asked for a page.
            count if count == page.count && basis >= Basis::Echo => Finding::Fails,
            _ => Finding::Overlaps,
        }
    }

    /// A strategy that nobody named has no end value either, so the usual ones are taken: a cursor
    /// of 0 or -1, and the same cursor again on an empty page.
    pub(super) fn ends_as_usual(
        &mut self,
        page: &PageView,
        at: &Position,
        next: &Position,
    ) -> bool {
        let is_led = !self.settings.next.source().is_some_and(Source::ends_at_empty_page);
        let Some(layout) = self.at.layout.as_mut().filter(|it| is_led && it.strategy.is_some())
        else {
            return false;
        };
        layout.end_value = next.value().filter(|it| matches!(*it, "0" | "-1")).map(String::from);
        layout.repeat_is_end = page.count == 0 && next == at;
        layout.end_value.is_some() || layout.repeat_is_end
    }
}

/// Whether the server has plainly turned a guess down.
fn refuses(error: &Error) -> bool {
    match error.status().map(u16::from) {
        Some(401 | 403 | 408 | 429) => false,
        Some(status) => (400..500).contains(&status),
        None => matches!(
            error.kind(),
            ErrorKind::Shape | ErrorKind::Setting | ErrorKind::GraphQl | ErrorKind::Next
        ),
    }
}

fn naming(kind: ErrorKind, problem: &str, trials: &[&Trial], page: &PageView) -> Error {
    let mut layouts: Vec<_> = trials.iter().map(|trial| trial.guess.layout.clone()).collect();
    layouts.dedup_by(|later, first| later.strategy == first.strategy);
    layouts.truncate(MAX_NAMED);
    let names: Vec<_> = layouts.iter().map(ToString::to_string).collect();
    let names = page.document.secrets.excerpt(names.join(", "));
    let strategy =
        layouts.first().and_then(Layout::strategy).map(|it| page.document.secrets.excerpt(it));
    let tried = if names.is_empty() { "" } else { "; tried " };
    Error::new(kind, format!("{problem}{tried}{names}"))
        .with_strategy(strategy)
        .with_candidates(layouts)
}
