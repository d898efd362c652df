import { normalizeEmail } from "../email.mjs";

export function closeAccount(accounts, email) {
  return accounts.delete(normalizeEmail(email));
}
