"""Ask and tell: the queue, the hosts and the store of a campaign. It knows an aim only by `Aim`."""
