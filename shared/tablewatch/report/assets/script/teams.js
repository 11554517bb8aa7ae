// The team filter. The empty name stands for no team.

import { address } from "./address.js";
import { report } from "./data.js";

export const chosenTeam = () => address().options.team;

export function isInTeam({ teams }) {
  const team = chosenTeam();
  return team === undefined || (teams.length ? teams.includes(team) : team === "");
}

export function allTeams() {
  const owners = [report.units, report.tables, report.open, report.past, report.runs].flat();
  const names = new Set(owners.flatMap(({ teams }) => teams));
  if (chosenTeam() !== undefined) names.add(chosenTeam());
  return [...names].sort((a, b) => !a - !b || a.localeCompare(b));
}

export const teamNames = ({ teams }) => teams.filter(Boolean).join(", ");
