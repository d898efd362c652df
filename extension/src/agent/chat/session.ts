import type { NewSessionRequest, SessionConfigOption, SessionUpdate } from "@agentclientprotocol/sdk";
import { type Notification, metaOf } from "../extensions";
import type { Link } from "../link";
import { label, toUri } from "../places";
import { Transcript } from "./transcript";
import { type Setting, idle } from "./view";

/** One ACP session, and what ibeam has said of it. */
export class Session {
  readonly transcript = new Transcript((path) => label(toUri(path)));
  readonly state = idle();
  /** The number of the latest prompt. */
  checkpoint = 0;
  /** Its id, once the ibeam that now runs has it open. */
  private opened?: Promise<string>;
  private isReplayed = false;

  constructor(
    private readonly link: Link,
    readonly cwd: string,
    public id?: string,
  ) {}

  setting(id: string): Setting | undefined {
    return this.state.settings.find((setting) => setting.id === id);
  }

  open(): Promise<string> {
    return (this.opened ??= this.connect().catch((error: unknown) => {
      this.opened = undefined;
      // ibeam is there, but the conversation is not, so the next try starts a new one.
      if (this.link.isStarted) this.id = undefined;
      throw error;
    }));
  }

  private async connect(): Promise<string> {
    const agent = await this.link.agent();
    const chosen = this.state.settings;
    const place: NewSessionRequest = { cwd: this.cwd, mcpServers: [] };
    let sessionId = this.id;
    if (sessionId === undefined) {
      const made = await agent.request("session/new", place);
      this.id = sessionId = made.sessionId;
      this.checkpoint = 0;
      this.configure(made.configOptions);
    } else if (this.isReplayed) {
      this.configure((await agent.request("session/resume", { ...place, sessionId })).configOptions);
    } else {
      this.configure((await agent.request("session/load", { ...place, sessionId })).configOptions);
      await this.countCheckpoints(sessionId);
      this.transcript.stopTools();
    }
    this.isReplayed = true;
    // The user's mode and model outlast a new conversation, and a crash.
    for (const { id, value } of chosen) {
      if (this.setting(id)?.options.some((option) => option.value === value)) await this.choose(sessionId, id, value);
    }
    return sessionId;
  }

  async close(): Promise<void> {
    if (this.opened) await (await this.link.agent()).request("session/close", { sessionId: await this.opened });
  }

  /** ibeam has ended. It never stored a conversation that had no prompt. */
  disconnected(): void {
    this.opened = undefined;
    if (this.isReplayed && !this.checkpoint && !this.state.running) this.id = undefined;
  }

  async choose(sessionId: string, configId: string, value: string): Promise<void> {
    if (this.setting(configId)?.value === value) return;
    const agent = await this.link.agent();
    this.configure((await agent.request("session/set_config_option", { sessionId, configId, value })).configOptions);
  }

  async countCheckpoints(sessionId: string): Promise<void> {
    const { checkpoints, canRedo } = await this.link.call("checkpoints", { sessionId });
    this.checkpoint = checkpoints.at(-1)?.number ?? 0;
    this.state.canRedo = canRedo;
  }

  private configure(options: SessionConfigOption[] | null | undefined): void {
    if (!options) return;
    this.state.settings = options.flatMap((option) => {
      if (option.type !== "select") return [];
      const choices = option.options.flatMap((each) => ("group" in each ? each.options : [each]));
      return {
        id: option.id,
        name: option.name,
        value: option.currentValue,
        options: choices.map(({ value, name }) => ({ value, name })),
      };
    });
  }

  update(update: SessionUpdate): void {
    const { state, transcript } = this;
    state.progress = undefined;
    switch (update.sessionUpdate) {
      case "user_message_chunk":
        if (update.content.type !== "text") break;
        state.steers.shift();
        transcript.user(update.content.text, metaOf(update).checkpoint);
        break;
      case "agent_message_chunk":
        if (update.content.type === "text") transcript.reply(update.content.text);
        break;
      case "tool_call":
        transcript.startTool(update);
        break;
      case "tool_call_update":
        transcript.updateTool(update);
        break;
      case "notice":
        transcript.notice([update.title, update.description].filter(Boolean).join("\n"), update.severity);
        break;
      case "plan":
        state.todos = update.entries.map(({ content, status }) => ({ text: content, status }));
        break;
      case "available_commands_update":
        state.commands = update.availableCommands.map(({ name, description }) => ({ name, description }));
        break;
      case "config_option_update":
        this.configure(update.configOptions);
        break;
    }
  }

  notified(notification: Notification): void {
    switch (notification.name) {
      case "restart":
        this.transcript.drop(notification.droppedText);
        break;
      case "progress": {
        const { label, done, total } = notification;
        this.state.progress = total ? `${label} ${Math.floor((100 * done) / total)}%` : label;
        break;
      }
      case "model":
        this.state.model = { ...notification, name: notification.model };
        break;
      case "usage":
        this.state.usage = notification;
    }
  }
}
