podVerbs: [get, list, watch, create, delete]
