-- Publishes one process's holds and estimates, and returns everyone's.
--
-- KEYS: the list of changes, then each origin's state and members.
-- ARGV: the process, its cursor, the memory in ms, then six values for each origin.
-- A key of the wrong type is passed over, so that it stops no other origin.
local changes, process, cursor, memory = KEYS[1], ARGV[1], ARGV[2], tonumber(ARGV[3])
local DAY, MEMBERSHIP, PAGE, MAX_CHANGES, MAX_HOLDS = 86400000, 1000, 256, 100000, 256
local ORIGIN = '*/*'
local rows, has_more = {}, 0

local function whole(number)
  return string.format('%.0f', number)
end

local function last_change()
  return tonumber(redis.call('ZRANGE', changes, -1, -1, 'WITHSCORES')[2] or 0)
end

local function announce(state)
  redis.call('ZADD', changes, whole(math.max(now * 1000, last_change() + 1)), state)
  redis.call('ZREMRANGEBYSCORE', changes, 0, whole((now - DAY - memory) * 1000))
  redis.call('ZREMRANGEBYRANK', changes, 0, -MAX_CHANGES - 1)
  redis.call('PEXPIRE', changes, DAY + memory)
end

-- Each scope's end, from the fields `hold` and `holds`, and their number.
local function read_holds(hold, holds)
  local ends, count = {}, 0
  for scope, time in string.gmatch((holds or '') .. ' ' .. ORIGIN .. '=' .. (hold or 0), '(%S+)=(%d+)') do
    if tonumber(time) > now then
      ends[scope], count = tonumber(time), count + 1
    end
  end
  return ends, count
end

local function write_holds(ends, from)
  local words = {}
  for scope, time in pairs(ends) do
    words[#words + 1] = scope .. '=' .. whole(math.min(time, now + DAY) - from)
  end
  return table.concat(words, ' ')
end

local function others_demand(members)
  local demand, entries = 0, redis.call('HGETALL', members)
  for i = 1, #entries, 2 do
    local expiry, stated = string.match(entries[i + 1], '^(%d+) (%d+)$')
    -- An expiry too far ahead was written before the clock was set back.
    if not expiry or math.abs(expiry - now - MEMBERSHIP / 2) > MEMBERSHIP / 2 then
      redis.call('HDEL', members, entries[i])
    elseif entries[i] ~= process then
      demand = demand + math.min(tonumber(stated), 1e9)
    end
  end
  return demand
end

local function report(state)
  local stored = redis.call('HMGET', state, 'origin', 'hold', 'holds', 'version', 'lesson', 'members')
  if stored[1] then
    local is_read, demand = pcall(others_demand, stored[6])
    local holds = stored[5] == '' and '' or write_holds(read_holds(stored[2], stored[3]), now)
    local version = math.min(math.max(tonumber(stored[4]) or 0, 0), 2 ^ 53)
    rows[#rows + 1] = { stored[1], holds, version, stored[5] or '', is_read and demand or 0 }
  end
end

local function publish(state, members, origin, update, seen, holds, lesson)
  local stored = redis.call('HMGET', state, 'hold', 'holds', 'version', 'lesson')
  local version, is_cleared, has_changed = tonumber(stored[3]) or 0, stored[4] == '', false
  local ends, count = read_holds(stored[1], not is_cleared and stored[2])

  -- Of several processes that learn from one wave of rejections, the first is heard.
  local is_heard = update == 'lesson' and version <= tonumber(seen)
  if update == 'clear' or is_heard or version == 0 or (is_cleared and update ~= 'none') then
    redis.call('HSET', state, 'origin', origin, 'members', members, 'lesson', lesson,
      'version', whole(math.max(now, version + 1)))
    has_changed, is_cleared = true, lesson == ''
  end
  if is_cleared then
    ends, holds = {}, ''
  end
  for scope, left in string.gmatch(holds, '(%S+)=(%d+)') do
    local has_room = ends[scope] or scope == ORIGIN or count < MAX_HOLDS
    -- A hold that is only repeated arrives a little later each time, and must not grow for that.
    if has_room and now + left > (ends[scope] or 0) + (update == 'none' and MEMBERSHIP or 0) then
      count = count + (ends[scope] and 0 or 1)
      ends[scope], has_changed = now + left + 1, true
    end
  end
  local last_end, hold = now, ends[ORIGIN] or 0
  for _, time in pairs(ends) do
    last_end = math.max(last_end, time)
  end
  ends[ORIGIN] = nil
  redis.call('HSET', state, 'hold', whole(hold), 'holds', write_holds(ends, 0))
  redis.call('PEXPIRE', state, whole(last_end - now + memory))
  if has_changed then
    announce(state)
  end
end

local function attend(members, demand)
  if demand > 0 then
    redis.call('HSET', members, process, whole(now + MEMBERSHIP) .. ' ' .. demand)
    redis.call('PEXPIRE', members, MEMBERSHIP)
  else
    redis.call('HDEL', members, process)
  end
end

local function read_changes()
  -- A cursor beyond the last change is from before Redis lost its data, when its clock was ahead.
  if tonumber(cursor) > last_change() then
    cursor = '0'
  end
  local changed = redis.call('ZRANGEBYSCORE', changes, '(' .. cursor, '+inf', 'WITHSCORES', 'LIMIT', 0, PAGE)
  for i = 1, #changed, 2 do
    pcall(report, changed[i])
    cursor = whole(changed[i + 1])
  end
  has_more = #changed / 2 == PAGE and 1 or 0
end

-- Any other failure, such as a full Redis, must reach the caller, who then keeps its update.
local function unless_wrong_type(step, ...)
  local is_done, failure = pcall(step, ...)
  local text = type(failure) == 'table' and failure.err or tostring(failure)
  if not is_done and not string.find(text, 'WRONGTYPE') then
    error(failure)
  end
end

for i = 1, (#KEYS - 1) / 2 do
  local state, members, demand = KEYS[2 * i], KEYS[2 * i + 1], tonumber(ARGV[6 * i + 3])
  unless_wrong_type(publish, state, members, unpack(ARGV, 6 * i - 2, 6 * i + 2))
  unless_wrong_type(attend, members, demand)
  unless_wrong_type(report, state)
end
unless_wrong_type(read_changes)
return { cursor, has_more, rows }
