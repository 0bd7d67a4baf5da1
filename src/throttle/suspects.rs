//! Notices a credential or a route whose rejections are its own, and not the origin's.

use crate::util::scope::{Group, Scope};

/// Each rejection names three scopes. Those rejected longest ago make room.
const MAX_SUSPECTS: usize = 96;
/// The log-likelihood ratio that rules out chance. It is tested at every answer, so it is strict.
const SIGNIFICANCE: f64 = 10.0;
/// A scope is rejected this many times as often as the rest, or the rest has the same trouble.
const CONTRAST: f64 = 8.0;
/// Counts are halved at this many answers, so that an old record does not hide a change.
const MAX_ANSWERS: f64 = 1000.0;

#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    accepted: f64,
    rejected: f64,
}

impl Tally {
    fn total(self) -> f64 {
        self.accepted + self.rejected
    }

    fn share_rejected(self) -> f64 {
        self.rejected / self.total().max(1.0)
    }

    /// Of these counts, if each request was rejected with the same chance.
    fn log_likelihood(self) -> f64 {
        let term = |count: f64| if count > 0.0 { count * (count / self.total()).ln() } else { 0.0 };
        term(self.accepted) + term(self.rejected)
    }
}

/// The answers since a scope's first rejection, which is left out since it chose the scope.
#[derive(Clone, Copy, Debug)]
pub(super) struct Suspect {
    pub(super) scope: Scope,
    inside: Tally,
    outside: Tally,
    /// When its last counted rejection came back.
    rejected_at: f64,
}

impl Suspect {
    /// Whether no other request has been rejected meanwhile.
    pub(super) fn is_alone(&self) -> bool {
        self.outside.rejected < 1.0
    }

    fn evidence(&self) -> f64 {
        let Self { inside, outside, .. } = *self;
        let is_apart = inside.share_rejected() > CONTRAST * outside.share_rejected()
            || inside.accepted == 0.0 && inside.rejected > 0.0;
        if !is_apart {
            return 0.0;
        }
        let all = Tally {
            accepted: inside.accepted + outside.accepted,
            rejected: inside.rejected + outside.rejected,
        };
        inside.log_likelihood() + outside.log_likelihood() - all.log_likelihood()
    }
}

/// The one rejected last comes last.
#[derive(Debug, Default)]
pub(super) struct Suspects(Vec<Suspect>);

impl Suspects {
    /// Counts an answer. Returns a scope that has proved to have trouble of its own.
    pub(super) fn count(
        &mut self,
        group: Group,
        is_rejected: bool,
        sent_at: f64,
        now: f64,
    ) -> Option<Suspect> {
        for Suspect { scope, inside, outside, rejected_at } in &mut self.0 {
            // Requests that were in flight together are rejected together, so they count once.
            if is_rejected && scope.contains(group) {
                if sent_at < *rejected_at {
                    continue;
                }
                *rejected_at = now;
            }
            let tally = if scope.contains(group) { &mut *inside } else { &mut *outside };
            *if is_rejected { &mut tally.rejected } else { &mut tally.accepted } += 1.0;
            if inside.total() + outside.total() > MAX_ANSWERS {
                for tally in [inside, outside] {
                    *tally =
                        Tally { accepted: tally.accepted / 2.0, rejected: tally.rejected / 2.0 };
                }
            }
        }
        if !is_rejected {
            return None;
        }
        // Among equals the last wins, so the narrowest comes last.
        let scopes = [Scope::credential(group), Scope::route(group), Scope::group(group)];
        let suspects = scopes.map(|scope| self.move_to_back(scope, now));
        let likeliest = suspects.into_iter().max_by(|a, b| a.evidence().total_cmp(&b.evidence()));
        likeliest.filter(|it| it.evidence() >= SIGNIFICANCE).inspect(|_| self.0.clear())
    }

    fn move_to_back(&mut self, scope: Scope, now: f64) -> Suspect {
        let suspect = match self.0.iter().position(|suspect| suspect.scope == scope) {
            Some(place) => self.0.remove(place),
            None => Suspect {
                scope,
                inside: Tally::default(),
                outside: Tally::default(),
                rejected_at: now,
            },
        };
        if self.0.len() == MAX_SUSPECTS {
            self.0.remove(0);
        }
        self.0.push(suspect);
        suspect
    }
}
