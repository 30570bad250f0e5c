// Written by nafuda, which replaces it on `nafuda init` and removes it on `nafuda uninstall`.
import { spawnSync } from "node:child_process"

const HOOK = "/usr/bin/nafuda hook opencode --via project"
const SERVER = ["/usr/bin/nafuda","mcp"]
const WATCHED_TOOLS = /^(edit|multiedit|write|apply_patch|patch|bash|nafuda_.*)$/

export const Nafuda = async (instance) => {
  // The project, the user and `nafuda run` may each load a copy. The first one serves.
  const served = (globalThis[Symbol.for("nafuda")] ??= new WeakSet())
  if (served.has(instance.client)) return {}
  served.add(instance.client)

  const attended = !process.argv.includes("run")
  const sessions = new Map()

  async function session(id) {
    if (!sessions.has(id)) {
      const found = await instance.client.session.get({ path: { id } }).catch(() => undefined)
      const parentID = found?.data?.parentID
      const parent = parentID && ((await session(parentID)).parent ?? parentID)
      if (!sessions.has(id)) sessions.set(id, { id, parent, source: "startup" })
    }
    return sessions.get(id)
  }

  function tell(message) {
    if (!attended) return console.error(message)
    instance.client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {})
  }

  // It waits, because opencode does not wait for an event's handler before it exits.
  function ask({ parent }, payload) {
    const input = JSON.stringify({ ...payload, parent, attended, cwd: instance.directory })
    const done = spawnSync("sh", ["-c", HOOK], { input, cwd: instance.directory, env: process.env, timeout: 10_000 })
    if (done.status !== 0) {
      tell("nafuda: its hook did not run. Run `nafuda doctor`.")
      return {}
    }
    const reply = JSON.parse(done.stdout.toString() || "{}")
    if (reply.notice) tell(reply.notice)
    return reply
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

    async "tool.execute.after"(input) {
      if (WATCHED_TOOLS.test(input.tool)) ask(await session(input.sessionID), { input, output: {} })
    },

    async "shell.env"({ sessionID }, output) {
      if (sessionID) output.env.NAFUDA_SESSION = (await session(sessionID)).parent ?? sessionID
    },

    async "experimental.text.complete"({ sessionID }, { text }) {
      Object.assign(await session(sessionID), { answer: text })
    },

    async event({ event }) {
      const it = sessions.get(event.properties?.sessionID)
      if (it && event.type === "session.compacted") Object.assign(it, { briefing: undefined, source: "compact" })
      if (it && event.type === "session.idle") ask(it, { ...event, answer: it.answer })
    },

    async dispose() {
      for (const it of sessions.values()) ask(it, { type: "session.deleted", properties: { sessionID: it.id } })
    },
  }
}
