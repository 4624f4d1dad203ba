-- Argo CD's health check for a kind that Orkestra reconciles. It uses none of Lua's standard libraries.
-- selene: allow(undefined_variable)
local object = obj ---@diagnostic disable-line: undefined-global
local status = object.status or {}

---@param name string
---@return table|nil
local function find(name)
  for _, condition in ipairs(status.conditions or {}) do
    if condition.type == name then
      return condition
    end
  end
  return nil
end

---@param health string
---@param name string
---@return table|nil
local function if_true(health, name)
  local condition = find(name)
  if condition and condition.status == "True" then
    return { status = health, message = condition.message }
  end
  return nil
end

local ready = find("Ready")
local observed = status.observedGeneration or (ready and ready.observedGeneration)
local paused = if_true("Suspended", "Paused")
if paused then
  return paused
end
if not ready or (observed and observed ~= object.metadata.generation) then
  return if_true("Progressing", "Gated")
    or { status = "Progressing", message = "The operator has not reconciled this generation yet" }
end
return if_true("Degraded", "Stalled")
  or if_true("Progressing", "Reconciling")
  or if_true("Healthy", "Ready")
  or { status = "Progressing", message = ready.message }
