import { normalizeEmail } from "./email.mjs";

export function signUp(accounts, email) {
  const address = normalizeEmail(email);
  if (accounts.has(address)) return false;
  accounts.add(address);
  return true;
}
