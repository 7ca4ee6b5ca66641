-- For wrk: posts each line of a file in turn, and ends by printing a line of JSON.

local requests, sent = {}, 0

function init(arguments)
  for body in io.lines(arguments[1]) do
    table.insert(requests, wrk.format("POST", nil, nil, body))
  end
end

function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"answered": %d, "refused": %d, "unanswered": %d, "seconds": %f, "p99_ms": %f}',
    summary.requests,
    errors.status,
    errors.connect + errors.read + errors.write + errors.timeout,
    summary.duration / 1e6,
    latency:percentile(99) / 1e3
  ))
end
