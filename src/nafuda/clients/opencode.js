// Written by nafuda, which replaces it on `nafuda init` and removes it on `nafuda uninstall`.
import { execFile, spawnSync } from "node:child_process"

const HOOK = "nafuda hook opencode"
const SERVER = ["nafuda", "mcp"]
const EDIT_TOOLS = /^(edit|multiedit|write|apply_patch|patch)$/
const WATCHED_TOOLS = /^(edit|multiedit|write|apply_patch|patch|bash|nafuda_.*)$/
const PRINTED_PARTS = { text: "text", tool: "tool_use", "step-finish": "step_finish" }

export const Nafuda = async (instance) => {
  // The project, the user and `nafuda run` may each load a copy. The first one serves.
  const served = (globalThis[Symbol.for("nafuda")] ??= new WeakSet())
  if (served.has(instance.client)) return {}
  served.add(instance.client)

  const attended = !process.argv.includes("run")
  const printsJSON = / --format[ =]json\b/.test(process.argv.join(" "))
  // `opencode run` loads the plugin again for a turn that a failed check starts. Both copies get its events.
  const sessions = (globalThis[Symbol.for(`nafuda ${instance.directory}`)] ??= new Map())
  const finishing = []
  const disposal = new AbortController()

  async function session(id) {
    if (!sessions.has(id)) {
      const found = await instance.client.session.get({ path: { id } }).catch(() => undefined)
      const parentID = found?.data?.parentID
      const parent = parentID && ((await session(parentID)).parent ?? parentID)
      if (!sessions.has(id)) sessions.set(id, { id, parent, source: "startup", instance })
    }
    return sessions.get(id)
  }

  function tell(message) {
    if (!attended) return console.error(message)
    instance.client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {})
  }

  // It waits, because opencode does not wait for an event's handler before it exits.
  function ask({ parent }, payload, hook = HOOK) {
    const input = JSON.stringify({ ...payload, parent, attended, cwd: instance.directory })
    const done = spawnSync("sh", ["-c", hook], { input, cwd: instance.directory, env: process.env, timeout: 10_000 })
    if (done.status !== 0) {
      tell("nafuda: its hook did not run. Run `nafuda doctor`.")
      return {}
    }
    const reply = JSON.parse(done.stdout.toString() || "{}")
    if (reply.notice) tell(reply.notice)
    return reply
  }

  function startTurn(it, text) {
    const body = { ...it.mode, parts: [{ type: "text", text }] }
    return instance.client.session.prompt({ path: { id: it.id }, body }).catch(() => {})
  }

  // Runs the checks of a turn that has ended, which may take minutes, and sends a failure back.
  async function finish(it, event) {
    const options = { cwd: instance.directory, env: process.env, signal: disposal.signal }
    const output = await new Promise((resolve) => {
      const hook = execFile("sh", ["-c", `exec ${HOOK}:finish`], options, (error, text) => resolve(!error && text))
      const payload = { ...event, attended, can_continue: true, cwd: instance.directory }
      hook.stdin.on("error", () => {}).end(JSON.stringify(payload))
    })
    const reply = JSON.parse(output || "{}")
    if (reply.notice) tell(reply.notice)
    it.isSentBack = Boolean(reply.refusal)
    if (reply.refusal) await startTurn(it, reply.refusal)
  }

  // `opencode run` prints only its first turn, so the answer and the cost of a later one would be lost.
  function print({ type, properties: { sessionID, part, error } }) {
    const isDone = part?.type === "step-finish" || (part?.time ?? part?.state?.time)?.end
    const kind = type === "session.error" ? "error" : isDone && PRINTED_PARTS[part.type]
    if (kind && printsJSON) console.log(JSON.stringify({ type: kind, timestamp: Date.now(), sessionID, part, error }))
    else if (kind === "text") console.log(part.text.trim())
  }

  // The waiter exits with 2, and a prompt, when work that the session delegated has been answered.
  function waitForAnswers(it, event) {
    const options = { cwd: instance.directory, env: process.env, signal: disposal.signal }
    const waiter = execFile("sh", ["-c", `exec ${HOOK}:wait`], options, (error, _, text) => {
      if (error?.code === 2) startTurn(it, text.trim())
    })
    waiter.stdin.on("error", () => {}).end(JSON.stringify({ ...event, cwd: instance.directory }))
  }

  // Kept until the next compaction: every request carries it, and a change would empty the prompt cache.
  function briefing(it) {
    const payload = { input: { sessionID: it.id }, output: { system: [] }, source: it.source }
    return (it.briefing ??= ask(it, payload).context ?? "")
  }

  return {
    async config(config) {
      config.mcp = { nafuda: { type: "local", command: SERVER }, ...config.mcp }
    },

    async "experimental.chat.system.transform"(input, output) {
      const text = input.sessionID && briefing(await session(input.sessionID))
      if (text) output.system.push(text)
    },

    async "chat.message"({ sessionID }, output) {
      const it = await session(sessionID)
      briefing(it)
      it.answer = undefined
      const { agent, model } = output.message
      it.mode = { agent, model, variant: model?.variant } // a turn that nafuda starts keeps the person's choices
      const parts = output.parts.filter((part) => part.type === "text")
      const reply = ask(it, { input: { sessionID }, output: { parts } })
      if (reply.refusal) {
        tell(`nafuda blocked this prompt: ${reply.refusal}`)
        throw new Error(reply.refusal)
      }
      if (reply.context) {
        const id = `${output.parts.at(-1)?.id ?? "prt_"}nafuda`
        const messageID = output.message.id
        output.parts.push({ id, sessionID, messageID, type: "text", text: reply.context, synthetic: true })
      }
    },

    async "tool.execute.before"(input, output) {
      if (!WATCHED_TOOLS.test(input.tool)) return
      const reply = ask(await session(input.sessionID), { input, output })
      if (reply.refusal) throw new Error(reply.refusal)
      if (reply.args) Object.assign(output.args, reply.args)
    },

    async "tool.execute.after"(input, output) {
      if (!output) return
      const hook = EDIT_TOOLS.test(input.tool) ? HOOK : `${HOOK}:mail`
      const { context } = ask(await session(input.sessionID), { input, output: { title: output.title ?? "" } }, hook)
      if (!context) return
      // An MCP tool's result is a list of parts.
      if (Array.isArray(output.content)) output.content.push({ type: "text", text: context })
      else output.output += `\n\n${context}`
    },

    async "shell.env"({ sessionID }, output) {
      if (sessionID) output.env.NAFUDA_SESSION = (await session(sessionID)).parent ?? sessionID
    },

    async "experimental.text.complete"({ sessionID, messageID }, { text }) {
      const it = await session(sessionID)
      const name = messageID === it.summaryID ? "summary" : "answer"
      it[name] = { messageID, text: it[name]?.messageID === messageID ? `${it[name].text}\n\n${text}` : text }
    },

    async event({ event }) {
      const { sessionID, info } = event.properties ?? {}
      const it = sessions.get(sessionID ?? info?.sessionID)
      if (it?.instance !== instance) return
      if (it.isSentBack && !attended) print(event)
      if (event.type === "message.updated") {
        if (info.summary === true) it.summaryID = info.id
        if (info.role === "assistant") it.hasFinished = info.finish && info.finish !== "tool-calls" && !info.error
        // What the model says before it calls a tool, or fails, is not its answer.
        if (info.id === it.answer?.messageID && (info.finish === "tool-calls" || info.error)) it.answer = undefined
      } else if (event.type === "session.compacted") {
        Object.assign(it, { briefing: undefined, source: "compact" })
        ask(it, { ...event, summary: it.summary?.text })
      } else if (event.type === "session.idle") {
        ask(it, { ...event, answer: it.answer?.text })
        it.answer = undefined
        // A turn that the person interrupted, or that failed, is not to be started again.
        if (it.hasFinished && !it.parent) {
          const checked = finish(it, event)
          if (!attended) finishing.push(checked)
        }
        it.hasFinished = false
        if (attended && !it.parent) waitForAnswers(it, event)
      }
    },

    async dispose() {
      // `opencode run` ends as soon as the session is idle.
      while (finishing.length) await finishing.shift()
      disposal.abort()
      for (const it of sessions.values()) ask(it, { type: "session.deleted", properties: { sessionID: it.id } })
      sessions.clear()
    },
  }
}
