"""Every operation, by name. One registers itself when its module is imported, and a server needs them all."""

import nafuda.adapters.anthropic_operations
import nafuda.adapters.langgraph_operations
import nafuda.adapters.lorekit.operations
import nafuda.adapters.mcp_memory.operations
import nafuda.adoption.operations
import nafuda.agents.approvals
import nafuda.agents.operations
import nafuda.agents.tokens
import nafuda.landing.operations
import nafuda.mail.operations
import nafuda.memory.operations
import nafuda.memory.plans
import nafuda.review.operations
import nafuda.review.overviews
import nafuda.rules.operations
import nafuda.runs.operations
import nafuda.runs.waker_operations
import nafuda.sessions.checks
import nafuda.sessions.history
import nafuda.sessions.nudges
import nafuda.sessions.operations
import nafuda.sessions.status
import nafuda.skills.operations
import nafuda.tasks.operations
import nafuda.transfer.exporter.operations
import nafuda.transfer.importer.operations
import nafuda.watch.operations  # noqa: F401
from nafuda.backend.operation import REGISTRY

OPERATIONS = REGISTRY
