import { normalizeEmail } from "./email.mjs";

export function toInvite(accounts, emails) {
  return emails.map(normalizeEmail).filter((address) => !accounts.has(address));
}
