//! One connection that gives up quickly and comes back by itself.

use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, Client, ErrorKind, FromRedisValue, RedisError, RedisResult, Script,
    ScriptInvocation,
};
use std::time::Duration;
use tokio::sync::Mutex;
use tokio::time::Instant;

/// For connecting, and for each reply.
const TIMEOUT: Duration = Duration::from_secs(1);
/// How long calls fail at once after Redis did not answer.
pub(super) const PAUSE: Duration = Duration::from_millis(500);
/// Refusals closer than this are one outage: a full Redis refuses some scripts and runs others.
const REFUSAL_GAP: Duration = Duration::from_secs(60);

/// A command that an ACL denies ends the script, also under `pcall`, and is named. Before 7.2 Redis
/// does not say which one it was.
const PRELUDE: &str = r#"
local function try(command, ...)
  local reply = redis.pcall(command, ...)
  local failure = type(reply) == 'table' and reply.err
  if failure and (failure:find("can't run") or failure:find('permissions to run')) then
    error("no permissions to run the '" .. command .. "'")
  end
  return reply
end
local function call(...)
  local reply = try(...)
  -- A command that failed has changed nothing. This raises its error with the code intact.
  if type(reply) == 'table' and reply.err then return redis.call(...) end
  return reply
end
local redis = setmetatable({ call = call, pcall = try }, { __index = redis })
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
"#;

/// A Lua script in which `now` is Redis's clock, in whole milliseconds since 1970.
pub(crate) fn script(body: &str) -> Script {
    Script::new(&[PRELUDE, body].concat())
}

/// The command that the user's ACL lacks, if that is the error.
fn denied_command(error: &RedisError) -> Option<String> {
    let (_, rest) = error.detail()?.split_once("no permissions to run the '")?;
    let command = rest.split('\'').next()?;
    let is_name = command.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'|');
    is_name.then(|| command.to_ascii_uppercase().replace('|', " "))
}

/// Redis's own words can quote a command, and with it the password.
fn cause(error: &RedisError) -> String {
    match denied_command(error) {
        Some(command) => format!("the user's ACL does not allow {command}"),
        None if error.is_io_error() || error.kind() == ErrorKind::InvalidClientConfig => {
            error.to_string()
        }
        None => error.code().unwrap_or(error.category()).to_owned(),
    }
}

/// The host and port, or the socket's path. It holds no credentials.
pub(super) fn address(client: &Client) -> String {
    client.get_connection_info().addr().to_string()
}

/// Whether a new connection would be refused alike. After another error, such as `READONLY` from a
/// demoted server, a new one may reach another server.
fn is_about_the_script(error: &RedisError) -> bool {
    matches!(error.code(), Some("WRONGTYPE" | "OOM" | "NOPERM")) || denied_command(error).is_some()
}

pub(super) struct Connection {
    client: Client,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    open: Option<MultiplexedConnection>,
    is_out: bool,
    paused_until: Option<Instant>,
    last_refusal: Option<Instant>,
}

impl Connection {
    pub(super) fn new(client: Client) -> Self {
        Self { client, state: Mutex::default() }
    }

    /// Lets the next call try Redis even if the last one has just failed.
    pub(super) async fn end_pause(&self) {
        self.state.lock().await.paused_until = None;
    }

    pub(super) async fn run<T: FromRedisValue>(&self, call: &ScriptInvocation<'_>) -> Option<T> {
        let mut state = self.state.lock().await;
        if state.paused_until.is_some_and(|end| Instant::now() < end) {
            return None;
        }
        let result = self.invoke(&mut state.open, call).await;
        match &result {
            Ok(_) => self.note_success(&mut state),
            Err(error) => self.note_failure(&mut state, error),
        }
        result.ok()
    }

    async fn invoke<T: FromRedisValue>(
        &self,
        open: &mut Option<MultiplexedConnection>,
        call: &ScriptInvocation<'_>,
    ) -> RedisResult<T> {
        let mut connection = match open.take() {
            Some(connection) => connection,
            None => {
                let config = AsyncConnectionConfig::new()
                    .set_connection_timeout(Some(TIMEOUT))
                    .set_response_timeout(Some(TIMEOUT));
                self.client.get_multiplexed_async_connection_with_config(&config).await?
            }
        };
        // This loads the script if Redis does not know it, as after a restart.
        let reply = call.invoke_async(&mut connection).await;
        if reply.as_ref().err().is_none_or(is_about_the_script) {
            *open = Some(connection);
        }
        reply
    }

    fn note_success(&self, state: &mut State) {
        if std::mem::take(&mut state.is_out) {
            tracing::info!(
                target: "tower_http_retry::store",
                redis = address(&self.client),
                "sharing through Redis has resumed"
            );
        }
    }

    fn note_failure(&self, state: &mut State, error: &RedisError) {
        let now = Instant::now();
        let mut should_warn = !state.is_out;
        if error.is_io_error() || error.is_unrecoverable_error() {
            state.paused_until = Some(now + PAUSE);
        } else {
            should_warn &=
                state.last_refusal.replace(now).is_none_or(|last| now - last > REFUSAL_GAP);
        }
        if should_warn {
            state.is_out = true;
            tracing::warn!(
                target: "tower_http_retry::store",
                redis = address(&self.client),
                cause = cause(error),
                "Redis is unavailable; going on with local state"
            );
        }
    }
}
