export const page = {
  title: "Første side",
  intro: "Spørsmål? Vi svarer så fort vi kan.",
  contact: "help@example.com",
};
