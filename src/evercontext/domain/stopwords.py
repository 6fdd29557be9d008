"""Words that say nothing about which decision a text concerns."""

ENGLISH = frozenset(
    """
    a about above after again against all almost already also although always am among an and another any anyone
    anything are aren around as at be because been before being below between both but by can cannot could couldn did
    didn do does doesn doing don done down during each either else enough etc even ever every few for from further get
    gets getting go goes going got had hadn has hasn have haven having he her here hers him his how however i if in
    instead into is isn it its itself just least less let lets like ll made make makes making many may maybe me might
    more most much must my need needed needs neither never no nor not nothing now of off often ok okay on once one only
    onto or other others otherwise our ours out over own per please quite rather re really same several shall she should
    shouldn since so some someone something still such than thank thanks that the their theirs them themselves then
    there therefore these they thing things this those though through thus to too under unless until up upon us use used
    uses using ve very via want wants was wasn way we well were weren what whatever when where whether which while who
    whom whose why will with within without won would wouldn yes yet you your yours
    """.split()
)

# Chinese particles and pronouns. They end a run of characters, as a space would.
PARTICLES = "的了吗呢吧啊我你她它们們這这那把"

# Chinese, Japanese and Korean counterparts of the English list, and Korean endings.
PAIRS = frozenset(
    """
    使用 采用 採用 利用 可以 需要 必要 应该 應該 如何 什么 什麼 为什 怎么 怎麼
    一个 一個 一下 进行 不要 没有 因为 所以 但是 谢谢 場合
    사용 용한 용하 용해 해줘 해주 주세 세요 니다 합니 습니
    한다 하는 하고 해서 에서 으로 에는 에게 하기 있다 없다 대신
    """.split()
)
