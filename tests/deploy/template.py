"""`template.yaml` as CloudFormation would see it, for some parameters."""

from pathlib import Path

from cfnlint.decode import cfn_yaml

ROOT = Path(__file__).parents[2]
SOURCE = cfn_yaml.load(str(ROOT / "template.yaml"))
_ABSENT = {"Ref": "AWS::NoValue"}


class Template:
    """Conditions are decided and parameters filled in. A reference reads `${Name}`."""

    def __init__(self, **parameters):
        declared = SOURCE["Parameters"]
        assert parameters.keys() <= declared.keys()
        defaults = {name: declared[name].get("Default", "given") for name in declared}
        self._values = defaults | parameters
        self.resources = {
            name: self._resolve(resource)
            for name, resource in SOURCE["Resources"].items()
            if "Condition" not in resource or self._holds(resource["Condition"])
        }
        shared = self._resolve(SOURCE["Globals"]["Function"])
        self.functions = {}
        for own in self.of_type("AWS::Serverless::Function").values():
            variables = own.get("Environment", {}).get("Variables", {})
            name = own["FunctionName"].removeprefix("${AWS::StackName}-")
            self.functions[name] = shared | own
            self.functions[name]["Variables"] = shared["Environment"]["Variables"] | variables

    def __getitem__(self, name):
        return self.resources[name].get("Properties", {})

    def of_type(self, kind):
        return {name: self[name] for name, each in self.resources.items() if each["Type"] == kind}

    def grants(self, function, effect="Allow"):
        """Each (action, resource) that the function's role allows, or denies."""
        role = self[self.functions[function]["Role"].strip("${}").removesuffix(".Arn")]
        managed = [self[arn.strip("${}")] for arn in role["ManagedPolicyArns"]]
        return {
            (action, resource)
            for policy in managed + role.get("Policies", [])
            for statement in policy["PolicyDocument"]["Statement"]
            if statement["Effect"] == effect
            for action in _listed(statement["Action"])
            for resource in _listed(statement["Resource"])
        }

    def _holds(self, condition):
        return self._resolve(SOURCE["Conditions"][condition])

    def _resolve(self, node):
        match node:
            case {"Fn::If": [condition, then, otherwise]}:
                return self._resolve(then if self._holds(condition) else otherwise)
            case {"Fn::Equals": [left, right]}:
                return self._resolve(left) == self._resolve(right)
            case {"Fn::Or": operands}:
                return any(map(self._resolve, operands))
            case {"Condition": str(name)} if len(node) == 1:
                return self._holds(name)
            case {"Fn::Not": [operand]}:
                return not self._resolve(operand)
            case {"Fn::Join": [separator, items]}:
                return separator.join(_listed(self._resolve(items)))
            case {"Fn::Sub": text}:
                return text
            case {"Fn::GetAtt": [name, attribute]}:
                return f"${{{name}.{attribute}}}"
            case {"Ref": name} if node != _ABSENT:
                return self._values.get(name, f"${{{name}}}")
            case dict() if node != _ABSENT:
                resolved = {key: self._resolve(value) for key, value in node.items()}
                return {key: value for key, value in resolved.items() if value != _ABSENT}
            case list():
                return [item for item in map(self._resolve, node) if item != _ABSENT]
        return node


def _listed(value):
    return value if isinstance(value, list) else [value]
