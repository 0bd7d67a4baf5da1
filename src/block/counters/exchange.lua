-- Adds one process's batch to the shared counters, and returns what it has not yet read.
local meta, totals, log, last_batch = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local writer, known_epoch = ARGV[1], ARGV[2]
local cursor, batch = tonumber(ARGV[3]), tonumber(ARGV[4])
local max_rows, page_size, row_count = tonumber(ARGV[5]), tonumber(ARGV[6]), tonumber(ARGV[7])
local FIRST_ITEM, LOG_LENGTH, DAY = 8, 50000, 86400
local micros = time[1] * 1000000 + time[2]

local function digits(number)
  return string.format('%.0f', number)
end

local function is_foreign(key, wanted)
  local found = redis.call('TYPE', key).ok
  return found ~= wanted and found ~= 'none'
end

local function is_count(text)
  return text and #text < 16 and (text == '0' or string.match(text, '^[1-9]%d*$'))
end

local function has_totals()
  return redis.call('TYPE', totals).ok == 'hash'
end

-- These keys are ours, so one of another type is replaced. Without its totals, which Redis may have
-- evicted, the data is lost.
if is_foreign(meta, 'hash') or is_foreign(totals, 'hash')
  or redis.call('HEXISTS', meta, 'has_totals') == 1 and not has_totals() then
  redis.call('DEL', meta)
end
for key, wanted in pairs({ [log] = 'stream', [last_batch] = 'string' }) do
  if is_foreign(key, wanted) then
    redis.call('DEL', key)
  end
end

-- A new epoch tells every process that Redis has lost its data, so that each sends its own again.
local epoch = redis.call('HGET', meta, 'epoch')
if not epoch or not is_count(redis.call('HGET', meta, 'length')) then
  epoch = digits(micros)
  redis.call('DEL', totals, log)
  redis.call('HSET', meta, 'epoch', epoch, 'length', 0)
  redis.call('EXPIRE', meta, 30 * DAY)
end
if epoch ~= known_epoch then
  return { epoch, 0, 0, {}, {} }
end

local function append(age, event)
  local id = digits(redis.call('HINCRBY', meta, 'length', 1))
  local add = { 'XADD', log, 'MAXLEN', '~', LOG_LENGTH, id .. '-0',
    'writer', writer, 'at', digits(micros - age), 'event', event }
  -- A stream takes no entry numbered below its last, which only another program can have added.
  if type(redis.pcall(unpack(add))) == 'table' then
    redis.call('DEL', log)
    redis.call(unpack(add))
  end
end

-- A batch whose reply was lost comes again under the same number.
if #ARGV >= FIRST_ITEM and batch > (tonumber(redis.call('GET', last_batch) or 0) or 0) then
  redis.call('SET', last_batch, ARGV[4], 'EX', DAY)
  local first_event = FIRST_ITEM + 2 * row_count
  for i = FIRST_ITEM, first_event - 1, 2 do
    local row = ARGV[i]
    if redis.call('HEXISTS', totals, row) == 0 and redis.call('HLEN', totals) >= max_rows then
      row = string.gsub(row, ' [^ ]+', ' other', 1)
    end
    if not is_count(redis.call('HGET', totals, row)) then
      redis.call('HDEL', totals, row)
    end
    append(0, 'total ' .. digits(redis.call('HINCRBY', totals, row, ARGV[i + 1])) .. ' ' .. row)
  end
  for i = first_event, #ARGV, 2 do
    append(tonumber(ARGV[i]), ARGV[i + 1])
  end
  redis.call('EXPIRE', meta, 30 * DAY)
  redis.call('EXPIRE', totals, 30 * DAY)
  redis.call('EXPIRE', log, DAY)
end

if has_totals() and redis.call('HEXISTS', meta, 'has_totals') == 0 then
  redis.call('HSET', meta, 'has_totals', 1)
end

local length = tonumber(redis.call('HGET', meta, 'length'))
local entries = redis.call('XRANGE', log, digits(cursor + 1), digits(length), 'COUNT', page_size)
local events, first, last = {}, length + 1, length
for i, entry in ipairs(entries) do
  local fields = entry[2]
  last = tonumber(string.match(entry[1], '%d+'))
  first = math.min(first, last)
  events[i] = { fields[2], micros - (tonumber(fields[4] or 0) or 0), fields[6] or '' }
end
-- A reader that has missed part of the log needs the totals whole.
local rows = first > cursor + 1 and redis.call('HGETALL', totals) or {}
return { epoch, last, length, rows, events }
