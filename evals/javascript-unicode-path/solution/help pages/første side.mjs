export const page = {
  title: "Første side",
  intro: "Spørsmål? Vi svarer så fort vi kan.",
  contact: "support@example.com",
};
