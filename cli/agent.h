/* polkit's password prompt on the terminal, for users who have no other agent. */
#pragma once

/* Does nothing without a terminal or pkttyagent, or if it runs already. */
void agent_start(void);
void agent_stop(void);
